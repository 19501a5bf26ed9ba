import itertools
import sys
from contextlib import closing

import gpiozero
import pytest
from gpiozero.pins.mock import MockFactory

from marigraph_gauge.pins import Pins, PinSettings
from marigraph_gauge.sensors.settings import SonarSettings
from marigraph_gauge.sensors.sonar import Sonar
from marigraph_gauge.simulator.ports import Pty
from sensors_support import Clock
from support import wait_for


@pytest.fixture
def board(monkeypatch):
    factory = MockFactory()
    monkeypatch.setattr(gpiozero.Device, "pin_factory", factory)
    yield factory
    factory.reset()


def spells(levels):
    """When each run of a high level began, and how many steps it lasted."""
    runs = [list(run) for high, run in itertools.groupby(enumerate(levels), lambda step: step[1]) if high]
    return [(run[0][0], len(run)) for run in runs]


def drive(board, settings, pin, seconds, online=lambda now: True, raised=lambda now: False):
    with Pins(settings) as pins:
        line, levels = board.pin(pin), []
        for now in range(seconds):
            pins.update(now, alert_raised=raised(now), online=online(now))
            levels.append(line.state)
    return levels


@pytest.mark.parametrize(("inverted", "levels"), [([], [0, 1, 0]), (["alert_relay"], [1, 0, 1])])
def test_the_relay_follows_the_alert(board, inverted, levels):
    settings = PinSettings(alert_relay=22, inverted=inverted)
    assert drive(board, settings, 22, 3, raised=lambda now: now == 1) == levels


@pytest.mark.parametrize(("alert_until", "cuts"), [(0, [3600, 7209]), (4000, [4000, 7609])], ids=["calm", "alert"])
def test_a_working_router_is_restarted_routinely_but_never_in_an_alert(board, alert_until, cuts):
    settings = PinSettings(router_power=7, inverted=["router_power"], router_restart_hours=1)
    levels = drive(board, settings, 7, 8000, raised=lambda now: now < alert_until)
    assert spells(not level for level in levels) == [(second, 10) for second in cuts]


def test_the_watchdog_idles_low_between_two_pulses_a_minute(board):
    assert spells(drive(board, PinSettings(watchdog=9), 9, 100)) == [(0, 1), (30, 1), (60, 1), (90, 1)]


def test_an_offline_router_is_cycled_ever_more_rarely_until_it_has_stayed_up(board):
    settings = PinSettings(router_power=25, router_patience=300)
    levels = drive(board, settings, 25, 5000, online=lambda now: 3000 <= now <= 4000)
    assert spells(levels) == [(300, 10), (900, 10), (2100, 10), (4300, 10), (4900, 10)]


def test_a_router_is_not_left_off_when_the_gauge_stops(board):
    assert drive(board, PinSettings(router_power=25), 25, 1802, online=lambda now: False)[-1]
    assert [step.state for step in board.pin(25).states][-2:] == [True, False]


def test_a_triggered_sonar_gets_one_pulse_for_each_cycle(board, tmp_path):
    clock = Clock()
    with closing(Sonar(SonarSettings(port=tmp_path / "sonar"), PinSettings(sonar_trigger=23), clock.moment)) as sonar:
        assert sonar.pause_s > 0.166
        rangings = []
        for _ in range(50):
            rangings += sonar.poll()
            clock.now += sonar.pause_s
        assert [step.state for step in board.pin(23).states] == [False, *[True, False] * 50]
    assert 2 <= len(rangings) / (50 * sonar.pause_s) <= 4


@pytest.mark.parametrize(
    ("frame", "cuts"),
    [
        (lambda now: b"", [33, 93, 213, 453, 933]),
        (lambda now: b"R4000\r", [930, 990]),
        (lambda now: b"R%d\r" % (4000 + now // 300), []),
    ],
    ids=["silent", "stuck", "slack water"],
)
def test_a_hung_sonar_is_power_cycled(board, tmp_path, mocker, frame, cuts):
    clock, levels = Clock(), []
    mocker.patch("serial.serial_for_url").return_value.read = lambda size: frame(int(clock.now))
    with closing(Sonar(SonarSettings(port=tmp_path / "sonar"), PinSettings(sonar_power=24), clock.moment)) as sonar:
        for clock.now in range(1000):
            sonar.poll()
            levels.append(board.pin(24).state)
    assert spells(levels) == [(second, 2) for second in cuts]


@pytest.mark.parametrize("failure", ["import", "set-up", "use"])
def test_when_gpio_fails_the_sonar_runs_free_with_a_fault(board, tmp_path, mocker, failure):
    error = RuntimeError("Cannot determine SOC peripheral base address")
    if failure == "import":
        mocker.patch.dict(sys.modules, {"gpiozero": None})
    elif failure == "set-up":
        mocker.patch.object(board, "pin", side_effect=error)
    else:
        mocker.patch.object(gpiozero.OutputDevice, "value", mocker.PropertyMock(side_effect=error))
    clock, settings = Clock(), PinSettings(sonar_trigger=23, alert_relay=22)
    sonar = Sonar(SonarSettings(port=tmp_path / "sonar"), settings, clock.moment)
    with Pty(tmp_path / "sonar") as pty, closing(sonar), Pins(settings) as pins:
        sonar.poll()
        pty.write(b"R4000\r")
        wait_for(pty.has_unread)
        clock.now += 0.4
        (ranging,) = sonar.poll()
        pins.update(0, alert_raised=True, online=True)
    assert ranging.readings[0][1] == 4000
    assert "runs free" in ranging.fault
    assert "lgpio" in pins.fault
