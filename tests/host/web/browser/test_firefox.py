import pytest

from browser_support import FIREFOX, firefox
from support import wait_for

pytestmark = pytest.mark.skipif(not FIREFOX, reason="Firefox is not installed")


def test_an_operator_sees_and_acknowledges_an_event_in_firefox(site, tmp_path):
    site.gauge("pier").tsunami()
    site.gauge(records=1, departure=0.0)
    with firefox(tmp_path) as browser:
        browser.goto(site.url)
        browser.wait_for_text("#banners", "TSUNAMI ALERT at quay")
        browser.wait_for_text(".arrivals tbody", "10\u00a0min")
        browser.wait_for_text(".map svg", "pier")
        browser.click("#banners button")
        wait_for(lambda: not site.banner()["unacknowledged"])
        # The banner shrinks at its next poll and moves the table, so a pointer could miss this link.
        browser.evaluate("document.querySelector('.arrivals tbody a').click()")
        browser.wait_for_text(".wave-card", "from crest to crest")
        browser.wait_for_text(".tiles", "7 of 10")
        assert browser.errors == []
