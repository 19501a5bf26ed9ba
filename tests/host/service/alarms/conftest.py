import pytest

from alarm_support import AlarmHost, Phone


@pytest.fixture
def host(tmp_path):
    with AlarmHost(tmp_path) as running:
        yield running


@pytest.fixture
def phones():
    with Phone() as first, Phone() as second:
        yield first, second
