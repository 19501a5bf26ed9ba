import re
import tracemalloc
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph_gauge.pins import PinSettings
from marigraph_gauge.sensors.maxbotix import FrameParser
from marigraph_gauge.sensors.readings import Instant
from marigraph_gauge.sensors.settings import SonarSettings
from marigraph_gauge.sensors.sonar import Sonar, SonarStream
from marigraph_gauge.simulator.encoding import BANNER
from marigraph_gauge.simulator.ports import Pty
from sensors_support import INVERTED, Clock, capture, pieces
from support import wait_for


def at(seconds):
    return Instant("boot", seconds, seconds, True)


def assert_is_a_banner(stream):
    parser = FrameParser()
    assert parser.feed(stream) == []
    assert (parser.restarts, parser.external_probe, parser.garbled) == (1, False, False)


@pytest.mark.parametrize(
    ("frame", "mm"), [(b"R0500\r", 500), (b"R1739\r", 1739), (b"R5000\r", 5000), (b"R9999\r", 9999)]
)
def test_a_frame_gives_its_range(frame, mm):
    assert FrameParser().feed(frame) == [mm]


@pytest.mark.parametrize("before", [b"", b"\xff"])
def test_a_banner_is_a_restart(before):
    assert_is_a_banner(before + BANNER + b"TempI\r")


def test_captured_banners_are_restarts(data):
    for banner in capture(data, "maxbotix.json")["banners"]:
        assert_is_a_banner(bytes.fromhex(banner["hex"]))


@pytest.mark.parametrize(
    ("stream", "simulated"),
    [
        (b"R4000\r" * 6, None),
        (b"R4000\r" * 30, False),
        (b"Simulated\r" + b"R4000\r" * 6, True),
        (b"R4000\r" * 60 + b"Simulated\r", True),
        (b"Simulated\r" + b"R4000\r" * 30, False),
    ],
    ids=["too few to tell", "real", "simulator", "simulator takes over", "real sonar takes over"],
)
def test_a_stream_is_known_to_be_simulated_or_real(stream, simulated):
    assert SonarStream("stock").read(at(0), stream).simulated is simulated


@pytest.mark.parametrize(
    "line",
    [
        b"",
        b"R",
        b"R0000",
        b"R0499",
        b"RoHS 1.8b090  0713",
        b"R17398",
        b"R173",
        b"R12R1739",
        b"R 739",
        b"R1_39",
        b"1739",
    ],
)
def test_an_imperfect_line_is_skipped(line):
    assert FrameParser().feed(b"R5000\r" + line + b"\rR9999\r") == [5000, 9999]


@pytest.mark.parametrize("banner", [BANNER + b"TempI\r", BANNER + b"Te\xffpI\r", b"\xff\xfe\rTempI\r"])
def test_the_short_frames_after_a_restart_are_left_out(banner):
    parser = FrameParser()
    assert set(parser.feed(b"R4000\r" + banner + b"R0812\r" * 5 + b"R4000\r" * 5)) == {4000}
    assert parser.restarts == 1


NOISE = st.lists(st.sampled_from([b"R", b"\r", b"1", b"50", b"R4321\r", b"TempI\r", b"\xff" * 70]) | st.binary())


@given(NOISE.map(b"".join), st.lists(st.integers(0)))
def test_only_ranges_that_were_sent_come_out_however_the_bytes_are_cut(stream, cuts):
    parser, whole = FrameParser(), FrameParser().feed(stream)
    assert [found for piece in pieces(stream, cuts) for found in parser.feed(piece)] == whole
    assert set(whole) <= {int(digits) for digits in re.findall(rb"(?:^|(?<=\r))R(\d{4})\r", stream)}


@pytest.mark.parametrize(
    ("last_bytes", "fault"),
    [(INVERTED, "polarity"), (b"", "silent"), (b"\rR1234\r", "None")],
    ids=["on", "off", "mended"],
)
def test_after_inverted_bytes_the_fault_follows_what_comes(last_bytes, fault):
    stream = SonarStream("stock")
    stream.read(at(0), INVERTED * 60)
    assert fault in str(stream.read(at(10), last_bytes).fault)


def test_endless_inverted_bytes_take_bounded_memory():
    stream = SonarStream("stock")
    tracemalloc.start()
    for second in range(1000):
        stream.read(at(second), INVERTED * 600)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 100_000


def test_a_batch_is_spread_over_the_time_in_which_it_came():
    frames = SonarStream("stock")
    frames.read(at(10), b"")
    assert [time for time, _ in frames.read(at(11), b"R1000\r" * 6).readings] == pytest.approx(
        [10 + (index + 0.5) / 6 for index in range(6)]
    )
    assert frames.read(at(30), b"R1000\r").readings[0][0] > 29.8  # not over the silence before it
    assert frames.read(at(30.1), b"R1000\r" * 6).readings[0][0] > 30  # and never before the last batch


@pytest.mark.parametrize(
    ("mode", "line", "wrong"),
    [("fixed", b"TempI", True), ("housing", b"TempE", True), ("fixed", b"TempE", False), ("stock", b"TempE", False)],
)
def test_a_banner_that_contradicts_the_compensation_is_a_fault(mode, line, wrong):
    fault = SonarStream(mode).read(at(0), BANNER + line + b"\r").fault
    assert ("sonar.compensation" in (fault or "")) == wrong


class Bench:
    def __init__(self, folder):
        self.link, self.clock = folder / "sonar", Clock()
        self.sonar = Sonar(SonarSettings(port=self.link), PinSettings(), self.clock.moment)

    def poll(self, after=0.4, pty=None, data=b""):
        if data:
            pty.write(data)
            wait_for(pty.has_unread)
        self.clock.now += after
        (ranging,) = self.sonar.poll()
        return [millimetres for _, millimetres in ranging.readings], ranging.fault


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    with closing(bench.sonar):
        yield bench


def test_an_unplugged_port_comes_back_without_its_half_frame(bench):
    assert "plug it in" in bench.poll()[1]
    with Pty(bench.link) as pty:
        bench.poll(after=2)
        assert bench.poll(0.4, pty, b"R4000\rR12") == ([4000], None)
    assert "disconnected" in bench.poll()[1]
    with Pty(bench.link) as pty:
        bench.poll(after=2)
        assert bench.poll(0.4, pty, b"39\rR4001\r") == ([4001], None)


def test_frames_that_waited_through_a_long_stall_are_not_stamped_as_new(bench):
    with Pty(bench.link) as pty:
        bench.poll()
        assert bench.poll(600, pty, b"R4000\r" * 600)[0] == []
        assert bench.poll(0.4, pty, b"R4500\r") == ([4500], None)


def test_a_second_reader_is_told_how_to_stop_the_first(bench):
    second = Bench(bench.link.parent)
    with Pty(bench.link) as pty, closing(second.sonar):
        bench.poll()
        assert "systemctl stop" in second.poll(0.4, pty, b"R4000\r")[1]
        assert bench.poll()[0] == [4000]


def test_a_file_that_is_no_port_names_its_cure(bench):
    bench.link.write_text("R4000\r")
    assert "not a working serial port" in bench.poll()[1]


def test_a_forbidden_port_names_its_cure(bench, mocker):
    mocker.patch("os.open", side_effect=PermissionError(13, "Permission denied"))  # root would be let in
    assert "dialout" in bench.poll(after=2)[1]


def test_a_port_that_has_gone_deaf_is_opened_afresh(bench):
    with Pty(bench.link):
        bench.poll()
        with Pty(bench.link) as replugged:
            assert "silent" in bench.poll(after=21)[1]
            assert bench.poll(0.4, replugged, b"R4000\r") == ([4000], None)
