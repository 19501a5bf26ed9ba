"""The recent past that a stage keeps, so that its result does not depend on how the input is cut into chunks."""

from dataclasses import dataclass, field

import numpy as np

from marigraph_core.cleaning.samples import Codes, Floats


@dataclass
class History:
    """The last values of one series."""

    values: Floats = field(default_factory=lambda: np.empty(0))

    def extend(self, new: Floats, keep: int, fill: float = np.nan) -> Floats:
        """Return the last `keep` old values followed by the new ones, and remember the end of that.

        `fill` stands for the values from before the series began.
        """
        old = self.values[-keep:]
        joined = np.concatenate([np.full(keep - len(old), fill), old, new])
        self.values = joined[-keep:].copy()
        return joined

    def revise(self, joined: Floats | Codes) -> None:
        """Remember the changes that were made to what `extend` returned."""
        self.values = joined[-len(self.values) :].astype(float)
