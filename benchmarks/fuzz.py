"""Fuzz a serial parser with atheris: python benchmarks/fuzz.py sonar|vantage [SECONDS]

Each input is cut into pieces and fed to one parser. It must never raise, hold more than a bounded tail, depend on
the cut, report what was not sent, or miss the good frame that follows. A failing input is kept in /tmp.
"""

import re
import sys
import tempfile
from binascii import crc_hqx

import atheris

with atheris.instrument_imports(include=["marigraph_gauge.sensors"]):
    from marigraph_gauge.sensors import davis, maxbotix, vantage

from marigraph_core.units import PLAUSIBLE_WEATHER
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.simulator.encoding import loop_packet

MOST_HELD = 256  # bytes
PACKET = loop_packet(Weather(20, 60, 1000))


def pieces(data):
    """The first byte is the length of each."""
    size = data[0] + 1 if data else 1
    return [data[start : start + size] for start in range(1, len(data), size)]


def assert_bounded(*objects):
    assert all(len(value) <= MOST_HELD for held in objects for value in vars(held).values() if isinstance(value, bytes))


def fuzz_sonar(data):
    parser, ranges = maxbotix.FrameParser(), []
    for piece in pieces(data):
        ranges += parser.feed(piece)
        assert_bounded(parser)
    assert ranges == maxbotix.FrameParser().feed(data[1:])
    assert set(ranges) <= {int(digits) for digits in re.findall(rb"(?<=\r)R(\d{4})(?=\r)", b"\r" + data[1:])}
    assert all(500 <= millimetres <= 9999 for millimetres in ranges)
    assert parser.feed(b"\r" + b"R1739\r" * 7)[-1] == 1739
    assert not parser.garbled


def fuzz_vantage(data):
    # A fuzzer cannot guess a CRC, so the input is also sent as the body of a packet that has the right one.
    body = b"LOO" + data[:92].ljust(92, b"\0") + b"\n\r"
    stream = data + body + crc_hqx(body, 0).to_bytes(2)
    parser, dialogue, packets = davis.PacketParser(), vantage.Dialogue(), []
    for now, piece in enumerate(pieces(stream)):
        packets += parser.feed(piece)
        command, reports = dialogue.step(now, piece)
        assert command in (b"", b"\n", b"LOOP 200\n", b"LPS 2 200\n")
        for report in reports:
            for name, (low, high) in PLAUSIBLE_WEATHER.items():
                assert getattr(report, name, None) is None or low <= getattr(report, name) <= high
        assert_bounded(parser, dialogue)
    assert packets == davis.PacketParser().feed(stream[1:])
    assert all(packet in stream and crc_hqx(packet, 0) == 0 for packet in packets)
    assert parser.feed(PACKET * 2)[-1] == PACKET


TARGETS = {
    "sonar": (fuzz_sonar, [rb"R1739\x0d", rb"TempI\x0d", rb"TempE\x0d", b"MaxSonar"]),
    "vantage": (
        fuzz_vantage,
        [b"LOO", rb"\x0a\x0d", b"!", rb"\xff\x7f", b"".join(rb"\x%02x" % b for b in PACKET[:49])],
    ),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    target, words = TARGETS[sys.argv[1]]
    with tempfile.NamedTemporaryFile(buffering=0) as dictionary:
        dictionary.write(b"".join(b'"%s"\n' % word for word in words))
        seconds = sys.argv[2] if len(sys.argv) > 2 else 30
        options = f"-max_total_time={seconds}", f"-dict={dictionary.name}", f"-artifact_prefix={tempfile.gettempdir()}/"
        atheris.Setup([sys.argv[0], *options, "-max_len=2000", "-seed=1", "-print_final_stats=1"], target)
        atheris.Fuzz()
