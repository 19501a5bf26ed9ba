import shutil
from datetime import UTC, datetime

import pytest

from marigraph_core.protocol import topics
from marigraph_core.protocol.commands import Maintenance
from marigraph_core.protocol.entries import AlertEntry, CorrectionEntry, Record
from marigraph_core.protocol.messages import Alert
from marigraph_gauge.config import load_config
from marigraph_gauge.control.calibration import save_height
from marigraph_gauge.operations.height_note import HeightNote
from marigraph_gauge.saved_state import crash_loop_guard
from quay import EPOCH, Quay, tide, tsunami

SETTLED = 2400  # The alert is armed by then.
METERED = 'url = "mqtt://127.0.0.1:9"\nmetered = true'


def test_a_record_is_the_mean_of_its_interval(tmp_path):
    record = Quay(tmp_path).start().run(60).levels[5]
    assert record.time.timestamp() == EPOCH + 25
    assert record.level == pytest.approx(tide(EPOCH + 27.5), abs=0.002)


def test_a_level_names_its_datum(tmp_path):
    assert Quay(tmp_path, top='datum = "Chart datum"').start().run(30).levels[-1].datum == "Chart datum"


def test_silence_makes_records_on_the_same_grid(tmp_path):
    quay = Quay(tmp_path).start().run(60)
    quay.millimetres = lambda _: None
    levels = quay.run(60).levels
    assert [record.time.timestamp() - EPOCH for record in levels] == [5 * i for i in range(len(levels))]
    assert len(levels) >= 21
    assert (levels[-1].flag, levels[-1].level, levels[-1].reason) == (9, None, "no_data")


def test_a_crash_changes_no_later_verdict(tmp_path):
    ends = []
    for name in ("steady", "crashed"):
        (tmp_path / name).mkdir()
        quay = Quay(tmp_path / name).start().run(SETTLED)
        quay.run(10) if name == "steady" else quay.crash(10)
        assert quay.run(30).alerts[-1].armed
        quay.sea = tsunami(quay.time)
        ends.append(next(record.time for record in quay.run(300).levels if record.alert > 2))
    assert abs(ends[0] - ends[1]).total_seconds() <= 5


@pytest.mark.parametrize("reboot", [False, True])
def test_an_alert_is_sent_again_as_the_same_event_after_a_restart(tmp_path, reboot):
    quay = Quay(tmp_path).start().run(SETTLED)
    assert not quay.alerts[0].armed and quay.alerts[-1].armed
    arrival = quay.time
    quay.sea = tsunami(arrival)
    first = next(alert for alert in quay.run(200).alerts if alert.raised)
    assert 0 < first.onset.timestamp() - arrival < 120
    assert first.direction == "rise"
    quay.synchronised = not reboot
    quay.crash(60, reboot).run(60)
    quay.link.sent.clear()
    quay.gauge.uplink.reconnected()
    again = quay.run(0.5, step=0.5).alerts[0]
    assert (again.raised, again.event, again.onset) == (True, first.event, first.onset)


@pytest.mark.parametrize("wrong_from", ["the start", "a reboot"])
def test_an_onset_is_true_once_ntp_has_mended_a_trusted_clock(tmp_path, wrong_from):
    quay = Quay(tmp_path, top="trust_clock = true")
    quay.synchronised, quay.clock_error = False, -86400 * (wrong_from == "the start")
    arrival = quay.start().run(SETTLED).time
    quay.sea = tsunami(arrival)
    quay.run(200)
    if wrong_from == "a reboot":
        quay.clock_error = -1800
        quay.crash(600, reboot=True).run(30)
    quay.synchronised, quay.clock_error = True, 0
    last = quay.run(10).alerts[-1]
    assert last.raised and 0 < last.onset.timestamp() - arrival < 120


def test_a_trusted_clock_that_stood_still_while_the_power_was_off_raises_no_alert(tmp_path):
    quay = Quay(tmp_path, top="trust_clock = true")
    quay.sea = lambda time: 4 * tide(time + 15357)
    quay.start().run(7200).gauge.close()
    quay.synchronised, quay.clock_error = False, 30 - 4 * 3600  # as fake-hwclock leaves it
    quay.crash(4 * 3600, reboot=True).run(2400)
    assert not any(alert.raised for alert in quay.alerts)
    assert {record.flag for record in quay.levels[-470:]} == {1}


@pytest.mark.parametrize("while_running", [True, False])
@pytest.mark.parametrize("mistyped", [True, False])
def test_a_new_height_changes_only_the_levels(tmp_path, mistyped, while_running):
    quay = Quay(tmp_path).start().run(SETTLED)
    wrong_since = datetime.fromtimestamp(EPOCH, UTC) if mistyped else None
    save_height(quay.path, HeightNote(new_height=5.75, wrong_since=wrong_since))
    if while_running:
        quay.gauge.change_setup(load_config(quay.path).setup)
    else:
        quay.gauge.close()
        quay.crash()
    entries = quay.run(900).everything()
    records = [entry for entry in entries if isinstance(entry, Record)]
    assert max(record.alert for record in records) == 0
    assert len(records) >= (SETTLED + 900) / 5 - 5
    assert "sensor_height = 5.75  # m" in quay.path.read_text()

    corrections = [entry for entry in entries if isinstance(entry, CorrectionEntry)]
    errors = [
        record.level
        + sum(fix.offset for fix in corrections if fix.since <= record.time < fix.until)
        - tide(record.time.timestamp() + 2.5)
        for record in records
    ]
    assert {round(error, 2) for error in errors} == ({0.75} if mistyped else {0, 0.75})


def test_handling_the_sensor_during_maintenance_raises_no_alert(tmp_path):
    quay = Quay(tmp_path).start().run(SETTLED)
    quay.perform(Maintenance(minutes=20))
    quay.run(10)
    quay.sea = lambda time: tide(time) + 0.8 * (time // 100 % 2)  # The sensor is lifted and put down.
    quay.run(450).crash().run(450)
    assert (quay.levels[-1].flag, quay.levels[-1].reason) == (3, "maintenance")
    assert quay.alerts[-1].held and quay.status.maintenance
    quay.sea = lambda time: tide(time) + 0.3
    quay.run(3600)
    assert not any(alert.raised for alert in quay.alerts)
    assert (quay.levels[-1].flag, quay.alerts[-1].held, quay.alerts[-1].armed) == (1, False, True)


def test_a_metered_gauge_batches_its_records_except_during_an_alert(tmp_path):
    quay = Quay(tmp_path, mqtt=METERED).start().run(SETTLED)
    assert len(quay.levels) == pytest.approx(SETTLED / 60, abs=2)
    quay.sea = tsunami(quay.time)
    before = len(quay.run(200).levels)
    assert len(quay.run(60).levels) - before == 12
    batched = [entry.seq for batch in quay.messages(topics.LOG) for entry in batch.entries]
    assert {*batched, *(record.seq for record in quay.levels)} == set(range(1, quay.log.last + 1))


def test_status_tells_of_few_echoes(tmp_path):
    quay = Quay(tmp_path).start().run(120)
    assert (quay.status.health.echo_share, quay.status.health.faults) == (pytest.approx(1, abs=0.05), {})
    quay.millimetres = lambda _: 9999
    assert (quay.run(180).status.health.echo_share, set(quay.status.health.faults)) == (0, {"echoes"})


@pytest.mark.parametrize(
    "change",
    [{"version": 3}, {"version": 1}, {"timekeeper": None}, {"event": {"raised": "?"}}, {"setup": {}}, {"recorder": {}}],
)
def test_a_saved_state_that_cannot_be_read_does_not_stop_the_gauge(tmp_path, change):
    quay = Quay(tmp_path).start().run(60)
    quay.log.commit({"gauge": quay.log.state("gauge") | change})
    assert quay.crash().run(60).levels[-1].run == quay.log.run


def test_a_visit_outlasts_an_upgrade_that_cannot_use_the_cleaners_state(tmp_path):
    quay = Quay(tmp_path).start()
    quay.perform(Maintenance(minutes=10))
    state = quay.run(60).log.state("gauge")
    state["recorder"]["cleaner"]["version"] = 99
    quay.log.commit({"gauge": state})
    assert quay.crash().run(60).levels[-1].reason == "maintenance"


@pytest.mark.parametrize(("crashes", "is_kept"), [(1, True), (2, False)])
def test_the_cleaners_state_is_dropped_at_the_second_crash_within_an_hour(tmp_path, crashes, is_kept):
    quay = Quay(tmp_path).start().run(SETTLED)
    for _ in range(crashes):
        with pytest.raises(ZeroDivisionError), crash_loop_guard(quay.crash().run(10).log):
            raise ZeroDivisionError
    assert quay.crash().run(20).alerts[-1].armed == is_kept


@pytest.mark.parametrize("lost", ["cleaner", "all"])
def test_losing_the_saved_state_does_not_call_off_an_alert(tmp_path, lost):
    quay = Quay(tmp_path).start().run(SETTLED)
    quay.sea = tsunami(quay.time)
    state = quay.run(200).log.state("gauge")
    state["recorder"]["cleaner"] = {}
    quay.log.commit({"gauge": state if lost == "cleaner" else None})
    last = quay.crash().run(60).crash().run(60).alerts[-1]
    assert last.raised and last.alert > 2
    quay.sea = tide
    last = quay.run(5 * 3600, step=60).alerts[-1]
    assert (last.raised, last.armed) == (False, True)


@pytest.mark.parametrize("blind_by", ["power cut", "dead sonar"])
def test_only_calm_water_ends_an_alert(tmp_path, blind_by):
    quay = Quay(tmp_path).start().run(SETTLED)
    quay.sea = tsunami(quay.time)
    quay.run(200)
    quay.sea = tide
    if blind_by == "dead sonar":
        sonar, quay.millimetres = quay.millimetres, lambda _: None
        assert quay.run(6 * 3600, step=600).alerts[-1].raised
        quay.millimetres = sonar
    else:
        quay.synchronised = False
        assert quay.crash(7 * 86400, reboot=True).run(20).alerts[-1].raised
        quay.synchronised = True
    last = quay.run(5 * 3600, step=600).alerts[-1]
    assert (last.raised, last.armed) == (False, True)
    assert len({alert.event for alert in quay.alerts if alert.raised}) == 1


def in_alert(folder):
    quay = Quay(folder).start().run(SETTLED)
    quay.sea = tsunami(quay.time)
    assert quay.run(300).alerts[-1].raised
    return quay


def lose_the_card(quay):
    """Restart with an empty data folder, and return the alert that the broker retains."""
    retained = quay.alerts[-1]
    quay.log.close()
    shutil.rmtree(quay.config.data_dir)
    quay.config.data_dir.mkdir()
    quay.link.sent.clear()
    quay.time += 60
    quay.start()
    return retained


def test_an_alert_that_passed_while_offline_is_in_the_log(tmp_path):
    quay = Quay(tmp_path).start().run(SETTLED)
    quay.link.connected = False
    quay.sea = tsunami(quay.time)
    quay.run(900)
    quay.sea = tide
    quay.run(5 * 3600, step=60)
    quay.link.connected = True
    began, ended = quay.logged(AlertEntry)
    assert (began.raised, ended.raised, ended.event, ended.onset) == (True, False, began.event, began.onset)
    assert abs(ended.peak) == pytest.approx(0.8, abs=0.3)


def test_a_gauge_with_a_new_card_takes_its_raised_alert_back_from_the_broker(tmp_path):
    quay = in_alert(tmp_path)
    retained = lose_the_card(quay)
    quay.gauge.receive(topics.topic("quay", topics.ALERT), retained.encode())
    quay.run(2 * 3600)
    assert {(alert.raised, alert.event, alert.onset) for alert in quay.alerts} == {
        (True, retained.event, retained.onset)
    }


def test_an_old_alert_on_the_broker_is_not_taken_back(tmp_path):
    quay = Quay(tmp_path).start()
    old = Alert(station="quay", time=datetime(2026, 1, 1, tzinfo=UTC), alert=9, raised=True, armed=True, event="old")
    quay.gauge.receive(topics.topic("quay", topics.ALERT), old.encode())
    assert {alert.raised for alert in quay.run(30).alerts} == {False}


def test_a_gauge_with_a_new_card_does_not_claim_that_the_water_is_calm(tmp_path):
    quay = in_alert(tmp_path)
    lose_the_card(quay)
    assert {alert.armed for alert in quay.run(30).alerts} == {False}


@pytest.fixture
def drill(tmp_path):
    quay = Quay(tmp_path)
    quay.simulated = True
    quay.start().run(SETTLED)
    quay.sea = tsunami(quay.time)
    return quay.run(300)


def test_a_simulators_alert_is_marked_as_no_real_one(drill):
    assert (drill.alerts[-1].raised, drill.alerts[-1].simulated, drill.status.simulated) == (True, True, True)
    assert not drill.gauge.alerts.is_real_alert  # This is what drives the relay.


def test_a_simulators_alert_does_not_pass_to_a_real_sonar(drill):
    drill.simulated = False
    drill.sea = tide
    last = drill.crash().run(30).alerts[-1]
    assert (last.raised, last.simulated) == (False, False)
    assert all(alert.simulated for alert in drill.alerts if alert.raised)


def test_uncertainty_is_kept_in_the_log(tmp_path):
    quay = Quay(tmp_path).start().run(60)
    assert 0 < quay.crash().logged(Record)[-1].uncertainty == quay.levels[-1].uncertainty < 0.1


def test_a_large_wave_during_maintenance_is_published_as_held(tmp_path):
    quay = Quay(tmp_path).start().run(600).perform(Maintenance(minutes=60)).run(600)
    quay.sea = tsunami(quay.time, height=2.5)
    alert = quay.run(400).alerts[-1]
    assert (alert.raised, alert.held) == (True, True)
    assert alert.trigger


def test_an_armed_gauge_publishes_its_smallest_wave(tmp_path):
    assert 0 < Quay(tmp_path).start().run(SETTLED).alerts[-1].smallest_wave < 0.5


def test_catching_up_makes_the_same_records(tmp_path):
    records = []
    for runs in (1, 10):
        (tmp_path / str(runs)).mkdir()
        quay = Quay(tmp_path / str(runs)).start()
        quay.sea = tsunami(EPOCH + 600, height=2)
        for _ in range(runs):
            quay.run(900 / runs)
        records.append([(record.time, record.level, record.flag, record.alert) for record in quay.levels])
    assert records[0] == records[1] != []


@pytest.fixture(scope="module")
def alerted(tmp_path_factory):
    quay = Quay(tmp_path_factory.mktemp("alerted"))
    quay.sea = tsunami(EPOCH + 2400)
    return quay.start().run(2700).crash().run(30)


def test_an_alert_names_the_threshold_that_it_passed(alerted):
    alert = alerted.alerts[-1]
    assert 0.02 <= alert.threshold < abs(alert.peak)
    assert alert.threshold_term


def test_the_log_keeps_an_alerts_threshold(alerted):
    [entry] = alerted.logged(AlertEntry)
    alert = alerted.alerts[-1]
    assert (entry.threshold, entry.threshold_term) == (alert.threshold, alert.threshold_term)
