"""The miniSEED archive and exports, as ObsPy reads them."""

import numpy as np
import obspy
import pytest
from obspy.clients.filesystem.sds import Client
from obspy.io.stationxml.core import validate_stationxml

from marigraph.delivery.export import export
from marigraph.service.jobs import feeds
from marigraph.store import corrections, history
from marigraph_core.errors import InputError
from marigraph_core.protocol.entries import Setup
from service_support import EPOCH, Host, record, stored
from store_support import NO_FORECASTS, levels_at, run_command

SETTINGS = NO_FORECASTS + '[miniseed]\nfolder = "sds"\nnetwork = "RO"\n'
POSITION = {"latitude": 44.15, "longitude": 28.67}
START = EPOCH - 600  # The records cross midnight.


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path, SETTINGS) as running:
        yield running.status(**POSITION, setup=Setup(sensor_height=5, datum="Chart datum"))


def records(seqs, **fields):
    return [record(seq, start=START, **fields) for seq in seqs]


def written(host):
    host.work(30).until(lambda: not host.sql("SELECT 1 FROM miniseed_pending UNION SELECT 1 FROM miniseed_in_flight"))
    return host


def in_metres(stream, inventory):
    """Each sample as (time, level), by the response that the StationXML gives."""
    stream.remove_sensitivity(inventory)
    return sorted(pair for trace in stream for pair in zip(trace.times("timestamp"), trace.data, strict=True))


def archived(host, channel, code="QUAY"):
    folder = host.config.parent / "sds"
    period = (obspy.UTCDateTime(EPOCH - 2 * 86400), obspy.UTCDateTime(EPOCH + 86400))
    stream = Client(str(folder)).get_waveforms("RO", code, "", channel, *period, merge=None)
    return in_metres(stream, obspy.read_inventory(folder / f"stationxml/RO.{code}.xml")) if stream else []


def stored_levels(host):
    return [(time, level) for time, _, _, level, _ in stored(host.config) if level is not None]


def stored_minutes(host):
    return host.sql("SELECT time, level FROM level_means WHERE step = 60 AND level NOT NULL ORDER BY time")


def assert_within_half_a_millimetre(found, expected):
    assert expected
    np.testing.assert_allclose(found, expected, rtol=0, atol=0.000501)


@pytest.fixture
def with_a_spike(host):
    host.batch(records(range(100)) + records([100], level=None, flag=4) + records(range(101, 245)))
    return written(host)


def test_the_archive_gives_back_the_stored_levels(with_a_spike):
    assert_within_half_a_millimetre(archived(with_a_spike, "VTZ"), stored_levels(with_a_spike))


def test_the_archive_gives_back_the_means_of_the_minutes_that_have_ended(with_a_spike):
    assert_within_half_a_millimetre(archived(with_a_spike, "UTZ"), stored_minutes(with_a_spike)[:-1])


def test_the_records_are_those_that_seedlink_carries(with_a_spike, tmp_path):
    stats = obspy.read(tmp_path / "sds/2026/RO/QUAY/VTZ.D/RO.QUAY..VTZ.D.2026.060")[0].stats
    assert (stats.mseed.record_length, stats.mseed.encoding, stats.delta) == (512, "STEIM2", 5)


def test_the_stationxml_is_valid(with_a_spike, tmp_path):
    assert validate_stationxml(str(tmp_path / "sds/stationxml/RO.QUAY.xml")) == (True, ())


def test_the_full_response_is_a_thousand_counts_to_a_metre(with_a_spike, tmp_path):
    inventory = obspy.read_inventory(tmp_path / "sds/stationxml/RO.QUAY.xml")
    response = inventory.get_response("RO.QUAY..VTZ", obspy.UTCDateTime(EPOCH))
    np.testing.assert_allclose(response.get_evalresp_response_for_frequencies([1e-4, 0.05], "DISP"), 1000)


@pytest.mark.parametrize("channel", ["VTZ", "UTZ"])
def test_live_levels_are_appended_so_that_a_follower_sees_each_once(host, tmp_path, channel):
    path = tmp_path / f"sds/2026/RO/QUAY/{channel}.D/RO.QUAY..{channel}.D.2026.060"
    written(host.batch(records(range(120, 137))))
    inode, start = path.stat().st_ino, path.read_bytes()
    for first in range(137, 200, 7):
        written(host.batch(records(range(first, first + 7))))
        assert path.stat().st_ino == inode
    assert path.read_bytes().startswith(start)
    expected = stored_levels(host) if channel == "VTZ" else stored_minutes(host)[:-1]
    assert_within_half_a_millimetre(archived(host, channel), expected)


def test_a_backlog_fills_its_gap(host):
    written(host.batch(records(range(50))).batch(records(range(200, 240))))
    written(host.batch(records(range(50, 200))))
    assert_within_half_a_millimetre(archived(host, "VTZ"), stored_levels(host))


def test_the_minute_before_an_outage_is_written_when_the_gauge_returns_on_another_day(host):
    written(host.batch(records(range(18))))
    written(host.batch(records(range(240, 252))))
    assert_within_half_a_millimetre(archived(host, "UTZ"), stored_minutes(host))


def test_a_new_archive_gets_all_that_the_store_holds_in_pieces(tmp_path, mocker):
    mocker.patch.object(feeds, "RECORDS_PER_CLAIM", 70)
    with Host(tmp_path, NO_FORECASTS) as host:
        host.status(**POSITION).batch(records(range(240)))
    with Host(tmp_path, SETTINGS) as host:
        assert_within_half_a_millimetre(archived(written(host), "VTZ"), stored_levels(host))


def test_a_folder_that_could_not_be_written_loses_nothing_across_a_restart(host, tmp_path):
    (tmp_path / "sds").write_text("in the way")
    host.batch(records(range(100))).work(30).until(lambda: host.counts["miniseed_failures"])
    (tmp_path / "sds").unlink()
    assert_within_half_a_millimetre(archived(written(host.restart()), "VTZ"), stored_levels(host))


def test_a_file_that_a_crash_has_torn_is_written_again(host, tmp_path):
    written(host.batch(records(range(120, 130))))
    with (tmp_path / "sds/2026/RO/QUAY/VTZ.D/RO.QUAY..VTZ.D.2026.060").open("ab") as file:
        file.write(bytes(512))
    written(host.batch(records(range(130, 140))))
    assert_within_half_a_millimetre(archived(host, "VTZ"), stored_levels(host))


def test_a_rejection_leaves_a_gap(host):
    written(host.batch(records(range(240))))
    corrections.add(host.db, 1, "reject", EPOCH - 3600, EPOCH + 60)
    assert_within_half_a_millimetre(archived(written(host), "VTZ"), stored_levels(host)[132:])


def test_a_removed_import_leaves_the_archive(host):
    history.load(host.db, "quay", levels_at(range(int(EPOCH) - 600, int(EPOCH) + 600, 60)))
    assert len(archived(written(host), "UTZ")) == 20
    history.remove(host.db, "quay")
    assert archived(written(host), "UTZ") == []


def test_levels_during_maintenance_are_left_out(host):
    host.batch(records(range(10)) + records(range(10, 20), flag=3, reason="maintenance", level=4))
    assert len(archived(written(host), "VTZ")) == 10


def test_a_simulated_run_that_the_host_never_heard_live_does_not_reach_the_archive(host):
    written(host.batch(records(range(10))).batch(records(range(10, 20), run=8, level=4, simulated=True)))
    written(host.batch(records(range(20, 30), run=9)))
    assert [time - START for time, _ in archived(host, "VTZ")] == [*range(0, 50, 5), *range(100, 150, 5)]


def test_a_simulated_run_never_reaches_the_archive(host):
    written(host.batch(records(range(10))))
    written(host.status(run=8, simulated=True).batch(records(range(10, 20), run=8, level=4)))
    written(host.status(run=9).batch(records(range(20, 30), run=9)))
    assert [time - START for time, _ in archived(host, "VTZ")] == [*range(0, 50, 5), *range(100, 150, 5)]


@pytest.mark.parametrize(
    ("name", "position", "cause"),
    [("quay-", POSITION, "Its code QUAY is also quay's"), ("pier", {}, "The position of pier is not known")],
)
def test_a_station_that_cannot_be_delivered_is_reported_while_the_others_go_on(host, name, position, cause):
    host.status(station=name, **position).batch(records(range(10), run=9, level=4), station=name)
    host.batch(records(range(10))).work(30)
    host.until(lambda: host.sql("SELECT owner FROM miniseed_pending UNION SELECT 0 FROM miniseed_in_flight") == [(2,)])
    assert_within_half_a_millimetre(archived(host, "VTZ"), stored_levels(host))
    [(text,)] = host.work(3).sql("SELECT text FROM alarms WHERE kind = 'miniseed'")
    assert cause in text


@pytest.mark.parametrize("channel", ["VTZ", "UTZ"])
def test_an_export_gives_back_the_stored_levels(host, tmp_path, channel):
    host.batch(records(range(240)))
    run_command(host, f"export quay -o {tmp_path}/out.mseed")
    run_command(host, f"export quay -o {tmp_path}/out.xml")
    stream = obspy.read(tmp_path / "out.mseed").select(channel=channel)
    expected = stored_levels(host) if channel == "VTZ" else stored_minutes(host)
    assert_within_half_a_millimetre(in_metres(stream, obspy.read_inventory(tmp_path / "out.xml")), expected)


@pytest.mark.parametrize(("option", "count"), [("", 10), ("--simulated", 20)])
def test_an_export_holds_simulated_levels_only_if_asked(host, tmp_path, option, count):
    host.batch(records(range(10))).batch(records(range(10, 20), run=8, level=4, simulated=True))
    run_command(host, f"export quay -o {tmp_path}/out.mseed {option}")
    assert sum(map(len, obspy.read(tmp_path / "out.mseed").select(channel="VTZ"))) == count


def test_an_export_of_only_simulated_levels_is_refused(host, tmp_path):
    host.batch(records(range(10), simulated=True))
    with pytest.raises(InputError, match="The levels are simulated"):
        export(host.config.parent / "store", "quay", tmp_path / "out.mseed")
    assert not (tmp_path / "out.mseed").exists()
