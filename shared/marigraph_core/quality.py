"""The words for how far a level can be trusted, and for the alert."""

import math
from enum import IntEnum

RAISED_ABOVE = 2  # the alert runs from 0 to 10, as on the IDSL


class Flag(IntEnum):
    """QARTOD's flags."""

    GOOD = 1
    NOT_EVALUATED = 2
    SUSPECT = 3
    REJECTED = 4
    MISSING = 9


WITHOUT_LEVEL = (Flag.REJECTED, Flag.MISSING)  # whatever stands beside these flags is not the sea


class LabelledCode(IntEnum):
    """A code that arrays hold as a number, and that people read as a word. Zero means none."""

    @property
    def label(self) -> str | None:
        """The spelling in messages and files."""
        return self.name.lower() if self else None


class Reason(LabelledCode):
    """Why a level is not simply good. Stores keep the numbers, so only ever add to them."""

    NONE = 0
    NO_DATA = 1  # a silent sensor, or an empty cell
    NO_ECHO = 2  # the sensor ranged, but too few echoes came from the water
    OBSTRUCTED = 3  # the echoes came from something nearer than the water
    FEW_ECHOES = 4  # a level, but from a small share of the readings
    AT_LEAST = 5  # off the top of the scale: the water is at or above `level`
    AT_MOST = 6  # off the bottom of the scale: the water is at or below `level`
    DRY = 7
    SPIKE = 8
    DROPOUT = 9
    STEP = 10
    STUCK = 11
    FLAT = 12
    OUT_OF_RANGE = 13
    MAINTENANCE = 14
    OPERATOR = 15  # rejected by a correction on the host
    REPEATED_TIME = 16  # an earlier row of the file has the same time and another level
    UNCORRECTED = 17  # the speed of sound may be far out: the air's temperature or the sun's heating is not known
    IMPLAUSIBLE = 18  # further from the tide than any surge that the station could have
    MARKED = 19  # the input file called it suspect, and gave no reason

    @classmethod
    def labelled(cls, label: str | None) -> "Reason":
        """The reason with this label. One from a later version reads as NONE."""
        return cls.__members__.get((label or "").upper(), cls.NONE)


class Trigger(LabelledCode):
    """What raised an alert."""

    NONE = 0
    BACKSTOP = 1  # the level moved by an absolute amount
    SHORT_WAVE = 2  # these three stood out from the background, in periods of about 5 to 15 minutes
    MEDIUM_WAVE = 3  # 10 to 30 minutes
    LONG_WAVE = 4  # 20 to 90 minutes
    LOST_FRONT = 5  # the water was moving fast when it was lost, or when it went off the scale
    UNKNOWN = 6  # release 0.1.0 raised it, and did not say why


class ThresholdTerm(LabelledCode):
    """What set the threshold that a wave passed. The threshold is the largest of these terms."""

    NONE = 0
    FLOOR = 1  # a fixed size
    BACKGROUND = 2  # the harbour's usual seiches
    TIDE_ERROR = 3  # how wrong the expected tide could be
    SEA_STATE = 4  # the waves of the last hours
    RECURRENCE = 5  # the waves at the same stage of the last two tides
    NOISE = 6
    LAG = 7  # how far a still reading has fallen behind the tide
    SENSOR_ERROR = 8  # the false wave that the sun could make


def alert_level(amplitude: float) -> int:
    """Return the level of a raised alert for a wave of this amplitude, in metres from the tide to a crest or trough.

    The level is 3 for a wave under 12 cm, and rises by three for each fourfold amplitude, to 10 at 2 m.
    """
    doublings = math.log2(max(abs(amplitude) / 0.075, 1.0))
    return min(RAISED_ABOVE + 1 + int(1.5 * doublings), 10)
