"""The words for how far a level can be trusted."""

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


class Reason(IntEnum):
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
    UNCORRECTED = 17  # the sensor assumes a fixed temperature, and the air's is not known

    @property
    def label(self) -> str | None:
        """The spelling in messages and files."""
        return self.name.lower() if self else None

    @classmethod
    def labelled(cls, label: str | None) -> "Reason":
        """The reason with this label. One from a later version reads as NONE."""
        return cls.__members__.get((label or "").upper(), cls.NONE)
