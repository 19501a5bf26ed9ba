from importlib.metadata import requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from installer_support import SYSTEMD

NOT_NEEDED = {"setuptools"}  # colorzero declares it, but never imports it.


def requirements_of(package):
    """Yield what a package needs without extras, and what those need in turn."""
    for requirement in map(Requirement, requires(package) or []):
        is_needed = requirement.marker is None or requirement.marker.evaluate({"extra": ""})
        if is_needed and requirement.name not in NOT_NEEDED:
            yield requirement
            yield from requirements_of(requirement.name)


def test_the_pins_satisfy_everything_that_a_gauge_needs():
    lines = (SYSTEMD / "gauge-requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    for requirement in requirements_of("marigraph"):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
