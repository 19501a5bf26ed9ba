"""The samples that wait for their verdicts."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.pipeline import Findings
from marigraph_core.cleaning.samples import Floats, Indices, Samples

# What is kept of each sample. `slot` counts from the next slot that the pipeline will see.
_MEASURED = ("time", "level", "pressure", "wind_speed", "wind_direction", "air_temperature")
_FOUND = ("reason", "new_datum", "alert", "trigger", "threshold", "threshold_term", "departure", "smallest_wave")
_COLUMNS = (*_MEASURED, *_FOUND, "datum_shift", "slot")

Rows = dict[str, Floats]


@dataclass
class Waiting:
    """A queue of samples. Each row of `table` is one of _COLUMNS."""

    table: NDArray[np.float64] = field(default_factory=lambda: np.empty((len(_COLUMNS), 0)))

    def add(self, samples: Samples, places: Indices, findings: Findings, datum_shift: float) -> None:
        """Queue samples, with what was found in their slots."""
        columns = {name: getattr(samples, name) for name in _MEASURED}
        columns |= {name: getattr(findings, name)[places] for name in _FOUND}
        columns |= {"datum_shift": np.full(len(places), datum_shift), "slot": places}
        self.table = np.hstack([self.table, [columns[name] for name in _COLUMNS]])

    def take_due(self, findings: Findings) -> tuple[Rows, Indices]:
        """Remove the samples that these findings decide. Return them, and the slot at which each was decided."""
        slots_seen = len(findings.reason)
        deciding_slots = self.table[-1].astype(np.intp) + parameters.VERDICT_DELAY_SAMPLES
        due = int(deciding_slots.searchsorted(slots_seen))
        rows = dict(zip(_COLUMNS, self.table[:, :due], strict=True))
        self.table = self.table[:, due:].copy()
        self.table[-1] -= slots_seen
        return rows, deciding_slots[:due]
