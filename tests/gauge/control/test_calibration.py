import re
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from marigraph_core.errors import MarigraphError
from marigraph_core.files import sole_use
from marigraph_core.protocol.entries import CorrectionEntry, HistoryEntry, Record
from marigraph_gauge.cli.calibrate import command
from marigraph_gauge.config import load_config
from quay import EPOCH, Quay


def calibrate(quay, options, taken_up=True):
    result = CliRunner().invoke(command, f"-c {quay.path} --yes {options}", catch_exceptions=False)
    if taken_up:
        quay.gauge.change_setup(load_config(quay.path).setup)
    return result.output


def still(tmp_path, start=EPOCH):
    quay = Quay(tmp_path)
    quay.sea, quay.time, quay.booted = lambda _: 0, start + 0.3, start - 41.2
    return quay


def corrected_levels(quay):
    """Of the dated records, to the centimetre."""
    entries = quay.everything()
    fixes = [entry for entry in entries if isinstance(entry, CorrectionEntry)]
    return {
        round(record.level + sum(fix.offset for fix in fixes if fix.since <= record.time < fix.until), 2)
        for record in entries
        if isinstance(record, Record) and record.time
    }


def test_a_correction_waits_for_the_clock_to_say_where_it_ends(tmp_path):
    quay = still(tmp_path).start().run(120)
    calibrate(quay, "--height 5.2 --mistyped-since 2026-01-01", taken_up=False)
    quay.synchronised = False
    quay.crash(60, reboot=True).run(60).crash().run(60)
    quay.synchronised = True
    assert corrected_levels(quay.run(120)) == {0.2}
    assert quay.levels[-1].level == pytest.approx(0.2, abs=0.002)


def test_two_changes_while_the_gauge_is_stopped_lose_no_correction(tmp_path):
    quay = still(tmp_path).start().run(120)
    calibrate(quay, "--height 5.02 --mistyped-since 2026-01-01", taken_up=False)
    said = calibrate(quay, "--height 5.2 --mistyped-since 2026-01-01", taken_up=False)
    assert "level now" not in said and "when the gauge starts" in said
    with pytest.raises(MarigraphError, match="not yet taken up"):
        calibrate(quay, "--height 6 --moved", taken_up=False)
    assert corrected_levels(quay.crash().run(120)) == {0.2}


@pytest.mark.parametrize("first", ["--moved", "--mistyped-since 2026-03-01T00:01"])
@pytest.mark.parametrize("dated", [True, False])
def test_a_correction_that_reaches_past_another_height_is_offered_a_date_that_works(tmp_path, first, dated):
    quay = still(tmp_path)
    quay.synchronised = dated
    calibrate(quay.start().run(120), f"--height 5.1 {first}")
    quay.synchronised = True
    with pytest.raises(MarigraphError, match="no earlier") as refusal:
        calibrate(quay.run(120), "--height 5.2 --mistyped-since 2026-01-01")
    offered = re.search(r"\S+Z", str(refusal.value))[0]
    assert "Saved" in calibrate(quay, f"--height 5.2 --mistyped-since {offered}")


def test_a_reading_is_timed_by_the_gauges_clock_when_the_pis_is_behind(tmp_path):
    start = datetime(2150, 1, 1, tzinfo=UTC).timestamp()
    quay = still(tmp_path, start).start().run(300)
    calibrate(quay, f"--moved --staff 0.3@{datetime.fromtimestamp(start + 200, UTC):%Y-%m-%dT%H:%MZ}")
    assert quay.gauge.setup.sensor_height == pytest.approx(5.3, abs=0.002)


def test_a_stopped_gauge_is_told_before_the_staff_is_read(tmp_path):
    with pytest.raises(MarigraphError, match="not making records"):
        calibrate(still(tmp_path).start().run(60), "--moved")


@pytest.mark.parametrize(
    ("reason", "category"), [("--moved", "move"), ("--mistyped-since 2026-01-01", "height_correction")]
)
def test_a_new_height_is_in_the_history(tmp_path, reason, category):
    quay = still(tmp_path).start().run(60)
    calibrate(quay, f"--height 5.2 {reason} --by Ana --note bracket")
    [entry] = quay.logged(HistoryEntry)
    assert (entry.category, entry.author, entry.note) == (category, "Ana", "bracket")
    assert entry.details == {"old_height": 5.0, "new_height": 5.2}


def test_a_height_edited_by_hand_is_in_the_history(tmp_path):
    quay = still(tmp_path).start().run(60)
    quay.path.write_text(quay.path.read_text().replace("5.0", "5.1"))
    [entry] = quay.crash().logged(HistoryEntry)
    assert "edited" in entry.summary
    assert "5.000 m to 5.100 m" in entry.summary


@pytest.mark.parametrize("saved_as", [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text])
def test_a_configuration_saved_on_windows_can_be_calibrated(tmp_path, saved_as):
    quay = still(tmp_path).start().run(60)
    quay.path.write_bytes(saved_as(quay.path.read_text()).encode())
    calibrate(quay, "--height 5.2 --moved")
    assert quay.gauge.setup.sensor_height == 5.2


def test_a_move_says_how_long_the_alert_takes_to_arm_again(tmp_path):
    quay = Quay(tmp_path).start().run(1800)
    with sole_use(quay.config.data_dir, "gauge"):
        minutes = int(re.search(r"For up to (\d+) min", calibrate(quay, "--height 5.2 --moved"))[1])
    assert not quay.run(60).alerts[-1].armed
    assert quay.run(60 * (minutes - 1)).alerts[-1].armed
