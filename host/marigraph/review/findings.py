"""What a review finds, and the corrections that would undo it."""

import math
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from marigraph.corrections import Correction, write_corrections
from marigraph.text import duration_text

Kind = Literal["clock", "datum", "drift", "fault", "reference"]


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a record. Findings that overlap add up.

    Attributes:
        kind: "clock", "datum", "drift" or "fault"; or "reference" for a change in a neighbour or the second sensor.
        since: When it starts, in the record's own times.
        until: When it ends, which is left out.
        size: For "clock", the seconds by which the times are too late. For "datum" and "reference", the metres by
            which the levels are too high. For "drift", the same at `until`. For "fault", the RMS error in metres.
        evidence: Why this is believed, in sentences.
        confident: False if the sea itself, or the other gauge, could have caused it.
        ongoing: True if it lasts to the end of the record.
    """

    kind: Kind
    since: pd.Timestamp
    until: pd.Timestamp
    size: float
    evidence: str
    confident: bool
    ongoing: bool = False

    @property
    def summary(self) -> str:
        """What is wrong, in a few words."""
        height = f"{abs(self.size):.3f} m too {'high' if self.size > 0 else 'low'}"
        return {
            "clock": f"Times are {duration_text(abs(self.size))} too {'late' if self.size > 0 else 'early'}",
            "datum": f"Levels are {height}",
            "drift": f"Levels drift until they are {height}",
            "fault": f"Levels are wrong by about {self.size:.2f} m",
            "reference": f"Another gauge's levels are {height}",
        }[self.kind]

    def corrections(self) -> list[Correction]:
        """Return the lines of a list that would undo it."""
        since = self.since.timestamp()
        until = self.until.timestamp()
        open_until = math.inf if self.ongoing else until
        if self.kind == "clock":
            return [Correction("time", since, open_until, -self.size, self.summary)]
        if self.kind == "datum":
            return [Correction("shift", since, open_until, -self.size, self.summary)]
        if self.kind == "drift":
            drift = Correction("drift", since, until, -self.size, self.summary)
            return [drift, Correction("shift", until, math.inf, -self.size, "The drift's full amount stays")]
        if self.kind == "fault":
            return [Correction("reject", since, until, note=self.summary)]
        return []

    def to_dict(self) -> dict[str, Any]:
        """Return it as `marigraph review --json` prints it."""
        return vars(self) | {"summary": self.summary}


@dataclass(frozen=True, eq=False)
class Review:
    """The result of `review_record`.

    Attributes:
        findings: In order of time.
        notes: What could not be checked, and why.
        hourly: As recorded, the hourly `level`, the fitted `tide`, and the `residual` between them.
        daily: Each day's `lag_s` of the tide, mean `residual`, `anomaly` (the residual less all that is explained),
            and the `changes` that were found in it. All but the first are after any correction of the clock.
        close_ups: For each finding, the `level` and the `tide` at the record's own times around its start.
        references: The names of the neighbours and the second sensor that were compared.
        second_sensor: Its hourly levels, at the times of `hourly`, if there is one.
        metadata: What the files state, such as the `station`.
    """

    findings: list[Finding]
    notes: list[str]
    hourly: pd.DataFrame = field(repr=False)
    daily: pd.DataFrame = field(repr=False)
    close_ups: list[pd.DataFrame] = field(repr=False)
    references: list[str]
    second_sensor: "pd.Series[float] | None" = field(repr=False)
    metadata: dict[Any, Any] = field(repr=False)

    def corrections(self, *, confident: bool = True) -> list[Correction]:
        """Return the corrections for the confident findings, or else for the others."""
        return [line for finding in self.findings if finding.confident == confident for line in finding.corrections()]

    def write_corrections(self, path: str | PathLike[str]) -> None:
        """Write the list for a person to edit. The lines of findings that are not confident are comments."""
        write_corrections(self.corrections(), path, disabled=self.corrections(confident=False))

    def write_report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page, with a figure for each finding."""
        from marigraph.review.report import review_report

        review_report(self).write(Path(path))

    def to_dict(self) -> dict[str, Any]:
        """Return it as `marigraph review --json` prints it."""
        return {
            "station": self.metadata.get("station"),
            "since": self.hourly.index[0],
            "until": self.hourly.index[-1],
            "references": self.references,
            "findings": [finding.to_dict() for finding in self.findings],
            "notes": self.notes,
        }
