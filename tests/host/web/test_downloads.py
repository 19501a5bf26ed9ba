import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import xarray

from marigraph.store import corrections
from marigraph.store.stations import find_station
from marigraph.web.routes import downloads
from service_support import EPOCH, record, tide
from support import wait_for

EXPORT = "/api/stations/quay/export"


@pytest.fixture
def site(site):
    return site.batch(record(seq) for seq in range(120))


def test_a_download_is_named_for_its_station_start_and_resolution(site):
    response = site.client.get(EXPORT, params={"since": "2026-03-01"})
    assert response.headers["content-disposition"] == 'attachment; filename="quay_20260301T000000Z_records.csv"'


def test_xarray_reads_the_netcdf_download(site, tmp_path):
    file = tmp_path / "levels.nc"
    file.write_bytes(site.client.get(EXPORT, params={"format": "nc"}).content)
    with xarray.open_dataset(file) as dataset:
        assert dataset["level"].values.ravel() == pytest.approx([tide(EPOCH + 5 * seq) for seq in range(120)], abs=1e-4)


def test_a_long_download_is_of_means(site, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_ROWS", 100)
    table = site.table("stations/quay/export")
    assert (len(table), table["high"].iloc[-1]) == (10, tide(EPOCH + 595))


def test_too_many_records_are_refused(site, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_ROWS", 100)
    assert "marigraph export" in site.client.get(EXPORT, params={"every": "record"}).json()["error"]


def test_means_of_a_rejected_period_say_that_an_operator_rejected_it(site):
    corrections.add(site.db, find_station(site.db, "quay"), "reject", EPOCH + 120, EPOCH + 240)
    table = site.work().table("stations/quay/export", every="minute")
    assert table["flag"].tolist()[1:5] == [1, 4, 4, 1]
    assert table["reason"].tolist()[2:4] == ["operator", "operator"]


def test_downloads_wait_their_turn_until_too_many_are_waiting(site, monkeypatch):
    may_write = threading.Event()
    write = downloads._file_response
    monkeypatch.setattr(downloads, "_file_response", lambda *given: may_write.wait(60) and write(*given))
    with ThreadPoolExecutor(20) as pool:
        requests = [pool.submit(site.client.get, EXPORT) for _ in range(downloads.MAX_WAITING_DOWNLOADS + 2)]
        wait_for(lambda: any(request.done() for request in requests))
        assert site.get("summary")["stations"] == 1
        may_write.set()
    statuses = sorted(request.result().status_code for request in requests)
    assert statuses == [200] * (downloads.MAX_WAITING_DOWNLOADS + 1) + [429]
