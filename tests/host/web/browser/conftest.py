"""Every test in Chromium also fails on a script error, a breach of the policy, or a request to another server."""

import pytest
from playwright.sync_api import expect

from browser_support import CHROMIUM, TIMEOUT_MS, chromium, open_page


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=TIMEOUT_MS)
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """A function that opens a site's page in a new browser profile. Its options are Playwright's for a device."""
    contexts = []
    faults = []

    def open_in_new_profile(site, fragment="", **device):
        contexts.append(browser.new_context(reduced_motion="reduce", **device))
        return open_page(contexts[-1], site, fragment, faults)

    yield open_in_new_profile
    for context in contexts:
        context.close()
    assert not faults
