"""The step that stands: how far the levels are off since the sensor, or the surface under it, jumped."""

import math
from dataclasses import dataclass

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.tide import TIDAL_CYCLE_S


@dataclass
class StandingStep:
    """It stands until the water returns, until it turns out to have been a bore, or until somebody settles it."""

    attended: bool = True
    size: float = 0.0  # metres; zero when no step stands
    since: float = math.nan
    # The newest jump is on probation, because a bore also starts with a jump.
    probation_until: float = -math.inf
    probation_level: float = 0.0
    probation_size: float = 0.0

    @property
    def expires(self) -> float:
        """When it becomes the new datum by itself. That happens only in a file, where nobody can settle it."""
        if self.attended or not self.size:
            return math.inf
        return self.since + TIDAL_CYCLE_S

    def add(self, size: float, since: float, time: float, level: float, is_reportable: bool) -> None:
        """Take a jump of `size` metres that happened at `since`. The new surface is now at `level`."""
        total = self.size + size
        # The water moves a little while it is hidden, so a return does not undo the step exactly.
        if abs(total) < max(parameters.SMALLEST_STEP_M, abs(size) / 4):
            self.settle()
        elif is_reportable:
            if not self.size:
                self.since = since
            self.size = total
            self.probation_until = time + parameters.BORE_WINDOW_S
            self.probation_level = level
            self.probation_size = size

    def follow(self, time: float, level: float) -> None:
        """Take a trusted level, and withdraw the newest jump if the water goes on moving as it does behind a bore."""
        if time >= self.probation_until:
            return
        if abs(level - self.probation_level) > max(parameters.BORE_MOVEMENT_M, abs(self.probation_size) / 2):
            self.size -= self.probation_size
            self.probation_until = -math.inf
            if abs(self.size) < parameters.SMALLEST_STEP_M:
                self.settle()

    def settle(self) -> None:
        """Take the present levels to be right."""
        self.size = 0.0
        self.since = math.nan
        self.probation_until = -math.inf
