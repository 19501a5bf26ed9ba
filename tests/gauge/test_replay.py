import csv
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from echo_support import Scene
from marigraph_core.errors import InputError
from marigraph_gauge.replay import ReadingsFile
from support import run

START = datetime(2026, 3, 14, 13, 0, tzinfo=UTC)
READINGS = [(START.timestamp() + second, 4000 + second) for second in range(100)]


def save(path, readings, header="time,range_mm", row="{:%Y-%m-%dT%H:%M:%S.%f}Z,{}"):
    lines = [row.format(datetime.fromtimestamp(time, UTC), mm) for time, mm in readings]
    path.write_text("\n".join([header, *lines, ""]))
    return path


def replayed(folder, readings, *options):
    source, output = save(folder / "in.csv", readings), folder / "out.csv"
    done = run("marigraph-gauge", "replay", "--sensor-height", 5, *options, source, "-o", output)
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(output.read_text().splitlines()))


def dated(scene):
    return [(START.timestamp() + time, mm) for time, mm in scene.readings()]


@pytest.fixture(scope="module")
def bird_then_bore(tmp_path_factory):
    scene = Scene(9000, rate=2, mean=4000)
    scene.water -= np.interp(scene.time, [8400, 8404, 8600, 8900], [0, 1000, 2000, 1500])
    return replayed(tmp_path_factory.mktemp("replay"), dated(scene.read().block(7500, 7600, 2000, scatter=15)))


def test_there_is_a_record_for_each_five_seconds(bird_then_bore):
    assert [record["time"] for record in bird_then_bore[:2]] == ["2026-03-14T13:00:00Z", "2026-03-14T13:00:05Z"]
    assert len(bird_then_bore) == 1800


@pytest.mark.parametrize(("row", "level"), [(1400, 1.0), (-1, 2.5)], ids=["before", "after the bore"])
def test_the_level_is_the_height_less_the_range(bird_then_bore, row, level):
    assert float(bird_then_bore[row]["level"]) == pytest.approx(level, abs=0.03)


def test_an_uncorrected_range_has_the_uncertainty_of_a_sensor_that_may_be_in_the_sun(bird_then_bore):
    assert float(bird_then_bore[1400]["uncertainty"]) == pytest.approx(0.04, abs=0.01)


def test_a_bird_is_rejected(bird_then_bore):
    cells = [bird_then_bore[1510][name] for name in ("level", "flag", "reason", "uncertainty")]
    assert cells == ["", "4", "obstructed", ""]


def test_only_the_bore_raises_the_alert(bird_then_bore):
    assert max(int(record["alert"]) for record in bird_then_bore[:1680]) <= 2
    assert int(bird_then_bore[1680 + 24]["alert"]) > 2


def test_the_bed_of_a_dry_harbour_is_not_a_level(tmp_path):
    scene = Scene(1500, waves=0, mean=4000)
    scene.water = np.minimum(scene.water + scene.time / 10, 4100)
    records = replayed(tmp_path, dated(scene.read()), "--bed-level", 0.9)
    assert (records[-1]["level"], records[-1]["reason"]) == ("", "dry")


@pytest.mark.parametrize(("delay", "empty"), [(200, 20), (365 * 86400, 0)], ids=["a silence", "a year off"])
def test_only_a_short_gap_makes_empty_records(tmp_path, delay, empty):
    later = [(time + gap, mm) for gap in (0, delay) for time, mm in READINGS]
    is_empty = [record["flag"] == "9" for record in replayed(tmp_path, later)]
    assert is_empty == [False] * 20 + [True] * empty + [False] * 20


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("\ufeffSonar 2\nQuay\n\nTime (UTC);Volts;Range (mm)", "{:%d.%m.%Y %H:%M:%S};4,1;{},0\r\n"),
        ("RANGE_MM\tTimestamp", "R{1}\t{0:%m/%d/%y %I:%M:%S %p}"),
        ("date,time,range_mm\n,,mm", '{0:%d-%b-%Y}, {0:%H:%M:%S},"{1:,}"'),
        ("time range_mm", "{:%Y%m%dT%H%M%S}  {}"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, header, row):
    assert list(ReadingsFile(save(tmp_path / "in.csv", READINGS, header, row))) == READINGS


@pytest.mark.parametrize("scale", [1, 1000])
def test_unix_time_may_be_in_seconds_or_milliseconds(tmp_path, scale):
    (tmp_path / "in.csv").write_text("time,range_mm\n" + "".join(f"{time * scale:.0f},{mm}\n" for time, mm in READINGS))
    assert list(ReadingsFile(tmp_path / "in.csv")) == READINGS


def test_a_date_order_that_is_given_is_used(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("time,range_mm\n01/02/2026 01:00:00,4000\n")
    assert list(ReadingsFile(path, "Europe/Rome", "dmy")) == [(datetime(2026, 2, 1, tzinfo=UTC).timestamp(), 4000)]


def test_a_later_date_settles_the_order_of_an_earlier_one(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("date,time,range_mm\n12/03/2026,23:59:59,4000\n13/03/2026,00:00:00,4001\n")
    midnight = datetime(2026, 3, 13, tzinfo=UTC).timestamp()
    assert list(ReadingsFile(path)) == [(midnight - 1, 4000), (midnight, 4001)]


@pytest.mark.parametrize("per_second", [1, 3])
def test_local_times_run_on_through_the_hour_that_autumn_repeats(tmp_path, per_second):
    first = datetime(2026, 10, 24, 23, 50, tzinfo=UTC).timestamp()
    readings = [(first + second, 4000) for second in range(0, 8400, 7) for _ in range(per_second)]
    rows = [
        f"{datetime.fromtimestamp(time, ZoneInfo('Europe/Rome')):%Y-%m-%d %H:%M:%S},{mm}\n" for time, mm in readings
    ]
    (tmp_path / "in.csv").write_text("time,range_mm\n" + "".join(rows))
    assert list(ReadingsFile(tmp_path / "in.csv", "Europe/Rome")) == readings


@example(28, 2, 3)
@given(st.just(0) | st.integers(4, 100), st.sampled_from([-20_000, -2, 2, 30_000]), st.integers(1, 3))
def test_wild_times_are_left_out(tmp_path_factory, place, days, count):
    wild = [(START.timestamp() + timedelta(days * (number + 1)).total_seconds() / 2, 3000) for number in range(count)]
    wild = [(time + np.sign(days) * 86400, mm) for time, mm in wild]
    path = save(tmp_path_factory.mktemp("wild") / "in.csv", READINGS[:place] + wild + READINGS[place:])
    readings = ReadingsFile(path)
    assert list(readings) == READINGS
    assert readings.out_of_order == count


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header with time and range_mm"),
        (bytes(range(256)) * 50, "no header with time and range_mm"),
        (b"time,range_mm\n", "holds no readings"),
        (b"time,range_mm\n2026-03-14T13:00:00Z,4.12\n", "Line 2 .* millimetres"),
        (b"time,range_mm\n2026-03-14T13:00:00Z,4,120\n", "Line 2 .* more cells"),
        (b"time,range_mm\n46095.54,4120\n", "line 2 .* not a time"),
        (b"time,range_mm\n01/02/2026 01:00:00,4000\n", "line 2 .* `date_order`"),
        (b"time,range_mm\n" + b"".join(b"%d,4120\n" % time for time, _ in READINGS[::-1]), "goes back in time"),
    ],
    ids=["empty", "binary", "header only", "metres", "bare comma", "day number", "ambiguous date", "newest first"],
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, content, cause):
    (tmp_path / "in.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        list(ReadingsFile(tmp_path / "in.csv"))


@pytest.mark.parametrize("output_name", ["out.csv", "in.csv"])
def test_a_failure_changes_no_file(tmp_path, output_name):
    source = save(tmp_path / "in.csv", [*READINGS, (READINGS[-1][0], "deep")])
    (tmp_path / "out.csv").write_text("old")
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    done = run("marigraph-gauge", "replay", "--sensor-height", 5, source, "-o", tmp_path / output_name)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before
