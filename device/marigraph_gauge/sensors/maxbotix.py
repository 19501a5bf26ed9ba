"""The MB7363's serial output. A frame is R, four digits of millimetres, and a carriage return."""

BAUD = 9600
FRAMES_PER_SECOND = 6  # when it runs free
FRAME_BYTES = 6
NEAREST_MM = 500  # Anything nearer reads as this.
FARTHEST_MM = 9998
NO_ECHO_MM = 9999

WARM_UP_FRAMES = 6  # The frames after the start-up banner repeat the first range, which tends to be short.
LONGEST_LINE_BYTES = 64
GARBLED_AFTER_BYTES = 150  # without a frame; a banner has about 90

# The simulator sends this line every second, so that no gauge can take its waves for real ones.
SIMULATOR_LINE = b"Simulated"
REAL_AFTER_FRAMES = 5 * FRAMES_PER_SECOND  # without that line


class FrameParser:
    """Bytes in, ranges out, however the bytes are cut. There is no checksum, so only a perfect line counts."""

    def __init__(self) -> None:
        self.restarts = 0  # banners seen
        self.external_probe: bool | None = None  # whether the last banner named an HR-MaxTemp
        self.simulated: bool | None = None  # None until enough frames have come to tell
        self._partial_line = b""
        self._warm_up_left = 0
        self._bytes_since_frame = 0
        self._frames_since_simulator = 0

    @property
    def garbled(self) -> bool:
        """Whether bytes come but no frames, which is the mark of an inverted signal or of another baud rate."""
        return self._bytes_since_frame + len(self._partial_line) > GARBLED_AFTER_BYTES

    def drop_partial_line(self) -> None:
        """Call this when the port is opened again, so that two half frames are not joined."""
        self._partial_line = b""

    def feed(self, data: bytes) -> list[int]:
        """Return the range in mm of each frame that `data` completes."""
        *lines, rest = (self._partial_line + data).split(b"\r")
        self._partial_line = rest[-LONGEST_LINE_BYTES:]
        ranges = []
        for line in lines:
            if len(line) == FRAME_BYTES - 1 and line.startswith(b"R") and line[1:].isdigit():
                self._bytes_since_frame = 0
                self._frames_since_simulator += 1
                range_mm = int(line[1:])
                if self._warm_up_left:
                    self._warm_up_left -= 1
                elif range_mm >= NEAREST_MM:
                    ranges.append(range_mm)
            else:
                self._bytes_since_frame += len(line) + 1
                self._read_text(line[-LONGEST_LINE_BYTES:])
        self._bytes_since_frame += len(rest) - len(self._partial_line)
        if self._frames_since_simulator >= REAL_AFTER_FRAMES:
            self.simulated = False
        return ranges

    def _read_text(self, line: bytes) -> None:
        if line == SIMULATOR_LINE:
            self.simulated = True
            self._frames_since_simulator = 0
        # A banner's first line or its last will do, because a supply that is coming up can spoil either.
        ends_banner = line in (b"TempI", b"TempE")
        if ends_banner or b"MaxSonar" in line:
            if self._warm_up_left < WARM_UP_FRAMES:
                self.restarts += 1
            self._warm_up_left = WARM_UP_FRAMES
        if ends_banner:
            self.external_probe = line == b"TempE"
