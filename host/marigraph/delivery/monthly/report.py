"""The monthly report: one page with a table of all stations, and a part for each."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.delivery.monthly import uhslc
from marigraph.delivery.monthly.month import Month, StationMonth
from marigraph.plotting import BLUE, GREY, line_points, styled_figure
from marigraph.report import Report
from marigraph.review import Finding
from marigraph.store.corrections import StoredCorrection
from marigraph.store.means import as_times
from marigraph.store.station_history import describe_correction, format_time
from marigraph.text import duration_text
from marigraph_core.quality import Flag

MAX_LISTED_GAPS = 20
PERCENT = 100


class StationOutcome(NamedTuple):
    """All that the report says of one station."""

    data: StationMonth
    corrections: list[StoredCorrection]
    findings: list[Finding] | None  # None if no review was possible
    review_notes: list[str]
    files: list[str]
    warnings: list[str]


class MonthlyReport:
    """Takes the stations one at a time, so that only one station's levels are in memory."""

    def __init__(self, month: Month) -> None:
        self._page = Report(f"Sea level in {month}", "Availability, gaps, corrections and review. Times are in UTC.")
        self._rows: list[dict[str, object]] = []

    def add(self, outcome: StationOutcome) -> None:
        """Add a station's row and its part."""
        data = outcome.data
        self._rows.append(_summary_row(outcome))
        page = self._page
        page.heading(data.station.name)
        for warning in outcome.warnings:
            page.warning(warning)
        page.text(_describe_datum(data))
        if data.has_levels:
            _add_figure(page, data)
        _add_gaps(page, data)
        _add_review(page, outcome)
        page.heading("Corrections in force", 3)
        lines = [f"{each.id}: {describe_correction(each)}. {each.note or ''}" for each in outcome.corrections]
        _add_list(page, lines)
        page.heading("History of the month", 3)
        events = [each for each in data.events if each.time and data.month.since <= each.time < data.month.until]
        _add_list(page, [f"{format_time(each.time)} {each.summary} {each.note or ''}" for each in events])
        page.heading("Files", 3)
        _add_list(page, outcome.files)

    def summary(self) -> pd.DataFrame:
        """Return one row for each station."""
        return pd.DataFrame(self._rows).astype({"Findings": "Int64"})

    def page(self) -> Report:
        """Return the whole report."""
        page = Report(self._page.title, self._page.subtitle)
        formats = {"Available (%)": ".1f", "Suspect (%)": ".1f", "Mean level (m)": ".3f"}
        page.table(self.summary(), formats=formats)
        page.text(
            "Available is the share of the month that has a level, and suspect is a part of that. "
            "A missing day has no daily mean. The PSMSL takes a month's mean with at most 15 missing days, "
            f"and the UHSLC with at most {uhslc.MOST_MISSING_DAYS}."
        )
        page.extend(self._page)
        return page


def _summary_row(outcome: StationOutcome) -> dict[str, object]:
    data = outcome.data
    return {
        "Station": data.station.name,
        "Available (%)": PERCENT * data.share_of_time(Flag.GOOD, Flag.NOT_EVALUATED, Flag.SUSPECT),
        "Suspect (%)": PERCENT * data.share_of_time(Flag.SUSPECT),
        "Gaps": len(data.gaps()),
        "Missing days": data.missing_days,
        "Mean level (m)": np.nan if data.changes_datum else data.monthly["level"].iloc[-1],
        "Corrections": len(outcome.corrections),
        "Findings": None if outcome.findings is None else len(outcome.findings),
    }


def _describe_datum(data: StationMonth) -> str:
    datum = data.facts.get("datum", "not known")
    text = f"Datum: {datum}. Bench mark: {data.facts.get('bench_mark', 'not known')}."
    if data.levelling is None:
        return f"{text} No levelling is logged."
    heights = ", ".join(f"{name} at {height:.3f} m" for name, height in data.levelling.heights.items())
    return f"{text} Last levelled {format_time(data.levelling.time)[:10]}: {heights}."


def _add_figure(page: Report, data: StationMonth) -> None:
    start, end = np.array([data.month.since, data.month.until], "M8[s]")
    with styled_figure((10, 2.8)) as figure:
        axes = figure.subplots()
        axes.plot(*line_points(as_times(data.minutes["time"]).to_numpy("M8[ns]"), data.minutes["level"]), color=BLUE)
        gaps = np.array([(gap.since, gap.until) for gap in data.gaps()]).reshape(-1, 2).astype("M8[s]")
        spans = [(since, until - since) for since, until in gaps]
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color=GREY, alpha=0.3)
        axes.set_xlim(start, end)
        axes.set_ylabel("Level (m)")
        page.figure(figure, f"The level at {data.station.name} in {data.month}. Gaps are shaded.")


def _add_gaps(page: Report, data: StationMonth) -> None:
    page.heading("Gaps of ten minutes or more", 3)
    gaps = data.gaps()
    longest = sorted(sorted(gaps, key=lambda gap: gap.since - gap.until)[:MAX_LISTED_GAPS])
    if not gaps:
        page.text("None.")
        return
    rows = [(format_time(gap.since), duration_text(gap.until - gap.since), gap.cause) for gap in longest]
    caption = f"The longest {len(longest)} of {len(gaps)}" if len(longest) < len(gaps) else ""
    page.table(pd.DataFrame(rows, columns=["From", "Length", "Cause"]), caption)


def _add_review(page: Report, outcome: StationOutcome) -> None:
    page.heading("What the review found", 3)
    lines = []
    for finding in outcome.findings or []:
        period = f"from {format_time(finding.since.timestamp())} until {format_time(finding.until.timestamp())}"
        lines.append(f"{finding.summary}, {period}{'' if finding.confident else ' (uncertain)'}. {finding.evidence}")
    if outcome.findings is not None:
        _add_list(page, lines)
    for note in outcome.review_notes:
        page.text(note)


def _add_list(page: Report, lines: list[str]) -> None:
    if lines:
        page.items(lines)
    else:
        page.text("None.")
