from functools import partial

import pytest

from marigraph_core.protocol.entries import Setup
from service_support import Host, record
from store_support import NO_FORECASTS, run_command


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path, NO_FORECASTS) as running:
        yield running


@pytest.fixture
def marigraph(host, tmp_path, monkeypatch):
    """Runs commands on a host whose station "quay" has a datum and 100 records."""
    monkeypatch.chdir(tmp_path)
    host.status(latitude=44, longitude=28, setup=Setup(sensor_height=5, datum="Chart datum", bench_mark="BM 12"))
    host.batch(map(record, range(1, 101)))
    return partial(run_command, host)
