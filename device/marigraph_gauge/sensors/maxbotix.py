"""The MB7363's serial output: R, four digits of millimetres, and a carriage return."""

BAUD = 9600
RATE = 6  # frames a second, running free
TOO_CLOSE, NO_TARGET = 500, 9999
WARM_UP = 6  # frames after a banner: they repeat the first range, which tends to be short
LONGEST_LINE = 64
GARBLED_AFTER = 150  # bytes without a frame; a banner has about 90


class FrameParser:
    """Bytes in, ranges out, however the bytes are cut. There is no checksum, so only a perfect line counts."""

    def __init__(self) -> None:
        self.restarts = 0  # banners seen
        self.external_probe: bool | None = None  # whether the last banner named an HR-MaxTemp
        self._tail = b""
        self._warm_up = 0
        self._unframed = 0

    @property
    def garbled(self) -> bool:
        """Bytes come, but no frames: the mark of an inverted signal, or of another baud rate."""
        return self._unframed + len(self._tail) > GARBLED_AFTER

    def start_again(self) -> None:
        """Forget half a frame, which must not be joined to another stream's."""
        self._tail = b""

    def feed(self, data: bytes) -> list[int]:
        *lines, tail = (self._tail + data).split(b"\r")
        self._tail = tail[-LONGEST_LINE:]
        ranges = []
        for line in lines:
            if len(line) == 5 and line.startswith(b"R") and line[1:].isdigit():
                self._unframed = 0
                if self._warm_up:
                    self._warm_up -= 1
                elif (millimetres := int(line[1:])) >= TOO_CLOSE:
                    ranges.append(millimetres)
            else:
                self._unframed += len(line) + 1
                self._read_banner(line[-LONGEST_LINE:])
        self._unframed += len(tail) - len(self._tail)
        return ranges

    def _read_banner(self, line: bytes) -> None:
        # Its first line or its last will do, since a supply that is coming up can spoil either.
        last = line in (b"TempI", b"TempE")
        if last or b"MaxSonar" in line:
            self.restarts += self._warm_up < WARM_UP
            self._warm_up = WARM_UP
        if last:
            self.external_probe = line == b"TempE"
