"""BUFR bulletins and exports, as a decoder reads them that shares no code with the encoder."""

from collections import defaultdict
from datetime import UTC, datetime

import bufrust
import numpy as np
import pytest

from marigraph.store import corrections, history
from service_support import EPOCH, Host, record
from store_support import NO_FORECASTS, levels_at, run_command

SETTINGS = NO_FORECASTS + '[bufr]\nfolder = "bufr"\ncentre = 242\n[stations.quay]\ncode = "CSTA"\n'
POSITION = {"latitude": -19.68, "longitude": 300.5}


def decode(*paths):
    messages = []
    for message in (message for path in paths for message in bufrust.open(str(path))):
        values = defaultdict(list)
        for value in message.decode():
            values[value.descriptor].append(value.data)
        messages.append(
            {
                "header": message.raw,
                "descriptors": message.descriptors,
                "station": (values[1075][0].strip(), values[5001][0], values[6001][0]),
                "time": [int(values[descriptor][1]) for descriptor in range(4001, 4007)],
                "increments": (values[4015][0], values[4065][0]),
                "check": values[22120][0],
                "levels": values[22038],
            }
        )
    return messages


def timed_levels(messages):
    """By the WMO's rule, the short increment is added before every value, the first too."""
    pairs = []
    for message in messages:
        offset, step = message["increments"]
        start = datetime(*message["time"], tzinfo=UTC).timestamp() + 60 * offset
        pairs += [(start + 60 * step * count, level) for count, level in enumerate(message["levels"], 1)]
    return sorted(pairs)


def assert_the_stored_minutes(host, messages):
    expected = host.sql("SELECT time, level FROM level_means WHERE step = 60 AND level NOT NULL ORDER BY time")
    assert expected
    np.testing.assert_allclose(timed_levels(messages), expected, rtol=0, atol=0.000551)


@pytest.fixture
def host(tmp_path):
    with Host(tmp_path, SETTINGS) as running:
        yield running.status(**POSITION)


def bulletins(host):
    host.work(300).until(lambda: not host.sql("SELECT 1 FROM bufr_pending UNION SELECT 1 FROM bufr_in_flight"))
    return sorted((host.config.parent / "bufr").glob("*"))


def test_bulletins_hold_each_minute_once(host):
    for first in range(0, 204, 68):
        files = bulletins(host.batch(map(record, range(first, first + 68))))
    assert [path.name for path in files] == [
        "CSTA_20260301T0000_20260301T0004.bufr",
        "CSTA_20260301T0005_20260301T0010.bufr",
        "CSTA_20260301T0011_20260301T0016.bufr",
    ]
    assert_the_stored_minutes(host, decode(*files))


def test_no_bulletin_is_written_before_its_time(host):
    bulletins(host.batch(map(record, range(24))))
    host.batch(map(record, range(24, 48))).work(200)
    assert host.sql("SELECT count(*) FROM bufr_pending") == [(1,)]


def test_the_minutes_of_an_outage_follow_when_the_gauge_resends_them(host):
    bulletins(host.batch(map(record, range(24))).batch(map(record, range(600, 624))))
    files = bulletins(host.restart().batch(map(record, range(24, 600))))
    assert_the_stored_minutes(host, decode(*files))


def test_a_minute_that_an_outage_cut_short_follows_when_the_gauge_returns(host):
    bulletins(host.batch(map(record, range(18))))
    assert_the_stored_minutes(host, decode(*bulletins(host.batch(map(record, range(600, 612))))))


def test_only_new_records_from_a_gauge_make_bulletins(tmp_path):
    with Host(tmp_path, NO_FORECASTS) as host:
        host.status(**POSITION).batch(map(record, range(24)))
    with Host(tmp_path, SETTINGS) as host:
        history.load(host.db, "quay", levels_at([EPOCH - 600, EPOCH - 540]))
        corrections.add(host.db, 1, "shift", EPOCH, EPOCH + 60, 0.1)
        assert bulletins(host) == []


def test_a_long_export_gives_back_the_stored_minutes(host, tmp_path):
    times = [time for time in range(int(EPOCH) - 20_000 + 20, int(EPOCH) + 20_000, 60) if time != EPOCH + 600]
    history.load(host.db, "quay", levels_at(times))
    run_command(host, f"export quay -o {tmp_path}/out.bufr")
    assert_the_stored_minutes(host, decode(tmp_path / "out.bufr"))


MINUTES = {
    "good": ({}, "GOOD DATA", 1.0),
    "unchecked": ({"flag": 2}, "NO AUTOMATED", 1.0),
    "flat": ({"flag": 3, "reason": "flat"}, "FLAT LIMIT", 1.0),
    "off the scale": ({"flag": 3, "reason": "at_least"}, "MAXIMUM", 1.0),
    "few echoes": ({"flag": 3, "reason": "few_echoes"}, "WATER LEVEL QA PARAMETER", 1.0),
    "too high for BUFR": ({"level": 22.767}, "MAXIMUM", None),
    "too low for BUFR": ({"level": -10.001}, "MINIMUM", None),
    "the lowest in BUFR": ({"level": -10}, "GOOD DATA", -10.0),
}


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """The messages of an export whose minutes are those of `MINUTES`."""
    folder = tmp_path_factory.mktemp("varied")
    fields = [each[0] for each in MINUTES.values()]
    with Host(folder, SETTINGS) as host:
        host.status(**POSITION).batch(
            record(seq, **{"level": 1} | fields[seq // 12]) for seq in range(12 * len(fields))
        )
        run_command(host, f"export quay -o {folder}/out.bufr")
    return dict(zip(MINUTES, decode(folder / "out.bufr"), strict=True))


@pytest.mark.parametrize("minute", MINUTES)
def test_each_level_comes_with_its_own_check(varied, minute):
    _, check, level = MINUTES[minute]
    assert (varied[minute]["check"][: len(check)], varied[minute]["levels"]) == (check, [level])


def test_a_message_names_its_sender(varied):
    message = varied["good"]
    assert (message["header"].originating_centre, message["descriptors"]) == (242, [306011, 306013])
    assert message["station"] == ("CSTA", pytest.approx(-19.68), pytest.approx(-59.5))
