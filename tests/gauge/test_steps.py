"""A sensor that slips in its bracket."""

import shutil

import pytest

from marigraph_core.protocol.commands import SettleStep
from marigraph_core.protocol.entries import HistoryEntry
from marigraph_gauge.config import load_config
from marigraph_gauge.control.calibration import save_height
from marigraph_gauge.operations.height_note import HeightNote
from quay import EPOCH, Quay, tide

SLIP_M = 0.15
SLIPPED_AT = EPOCH + 2400
STOPPED_AT = SLIPPED_AT + 900


def slipping_quay(folder):
    quay = Quay(folder)
    quay.sea = lambda time: tide(time) + SLIP_M * (time > SLIPPED_AT)
    return quay


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    quay = slipping_quay(tmp_path_factory.mktemp("slipped")).start().run(STOPPED_AT - EPOCH)
    quay.log.close()
    return quay.config.data_dir


@pytest.fixture
def slipped(tmp_path, card):
    """The gauge, started again a quarter of an hour after the slip."""
    shutil.copytree(card, tmp_path / "data")
    quay = slipping_quay(tmp_path)
    quay.time = STOPPED_AT + 3.3
    return quay.start().run(60)


def test_levels_stay_suspect(slipped):
    assert {(record.flag, record.reason) for record in slipped.levels} == {(3, "step")}


def test_status_reports_the_step(slipped):
    assert slipped.status.step.size == pytest.approx(SLIP_M, abs=0.01)
    assert slipped.status.step.since.timestamp() == pytest.approx(SLIPPED_AT, abs=10)


def test_a_power_cut_does_not_change_when_the_step_began(slipped):
    step = slipped.status.step
    slipped.synchronised = False
    slipped.crash(7200, reboot=True).run(30)
    slipped.synchronised = True
    assert slipped.run(120).status.step == step


def test_settling_makes_levels_good_again(slipped):
    slipped.perform(SettleStep()).crash().run(120)
    assert (slipped.levels[-1].flag, slipped.status.step) == (1, None)
    assert not any(alert.raised for alert in slipped.alerts)


def test_settling_is_in_the_history(slipped):
    [entry] = slipped.perform(SettleStep(), "Ana").logged(HistoryEntry)
    assert (entry.category, entry.author) == ("step_settled", "Ana")


def test_a_calibration_settles_the_step(slipped):
    save_height(slipped.path, HeightNote(new_height=5 - SLIP_M))
    slipped.gauge.change_setup(load_config(slipped.path).setup)
    record = slipped.run(600).levels[-1]
    assert (record.flag, record.level) == (1, pytest.approx(tide(record.time.timestamp()), abs=0.005))
    assert [entry.category for entry in slipped.logged(HistoryEntry)] == ["move", "step_settled"]
    assert not any(alert.raised for alert in slipped.alerts)
