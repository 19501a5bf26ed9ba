"""A review as one HTML page: the findings, the whole record, a figure for each finding, and the corrections."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from marigraph.corrections import COLUMNS
from marigraph.plotting import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, line_points, styled_figure
from marigraph.report import Report
from marigraph.review.findings import Finding, Review
from marigraph.text import counted, duration_text, listed
from marigraph_core.units import SECONDS_PER_MINUTE

MOST_FIGURES = 30
LEAST_MARGIN = pd.Timedelta(days=15)
LARGEST_MARGIN = pd.Timedelta(days=300)
SMOOTHING_DAYS = 15
COLOURS = {"clock": PURPLE, "datum": ORANGE, "drift": GREEN, "fault": RED, "reference": GREY}
METHOD = [
    "A tide is fitted to the hourly levels. The residual is the level less that tide.",
    "Clock: each day is compared with the tide moved by up to 26 hours. An error that lasts for the whole record, "
    "such as a wrong time zone, cannot be seen.",
    "Faults: half a day or more in which the level is stuck, shows the wrong tidal range, is very rough, "
    "or lies far from what is expected.",
    "Datum and drift: the anomaly is the daily mean residual, less the seasons and whatever the air pressure and the "
    "other gauges explain. A change in it must be far larger than its usual changes over the same number of days. "
    "Sizes are counted from the start of the record. An earthquake can move a gauge too.",
]


def review_report(review: Review) -> Report:
    """Lay out the page."""
    first, last = review.hourly.index[[0, -1]]
    compared = f"compared with {listed(review.references)}" if review.references else "with no other gauge"
    report = Report(
        f"Review of {review.metadata.get('station') or 'a sea-level record'}",
        f"{first:%Y-%m-%d} to {last:%Y-%m-%d}, {compared}. Made on {datetime.now(UTC):%Y-%m-%d}. Times are UTC.",
    )
    _add_findings(report, review)
    report.heading("The whole record")
    _add_overview(report, review)
    if review.second_sensor is not None:
        _add_van_de_casteele(report, review.hourly["level"], review.second_sensor)
    if review.findings:
        _add_evidence(report, review)
        _add_corrections(report, review)
    report.heading("Input and method")
    report.items([*_input_lines(review), *METHOD])
    return report


def _add_findings(report: Report, review: Review) -> None:
    report.heading("Findings")
    if not review.findings:
        report.text("No clock error, datum shift, drift or long fault was found.")
    else:
        rows = [
            (
                number,
                finding.summary,
                _time_text(finding.since),
                _end_text(finding),
                "yes" if finding.confident else "no",
            )
            for number, finding in enumerate(review.findings, 1)
        ]
        report.table(pd.DataFrame(rows, columns=["No.", "Finding", "Since", "Until", "Confident"]))
    for note in review.notes:
        report.warning(note)


def _add_evidence(report: Report, review: Review) -> None:
    report.heading("Evidence")
    for number, finding in enumerate(review.findings, 1):
        report.heading(f"{number}. {finding.summary}", 3)
        report.text(f"From {_time_text(finding.since)} until {_end_text(finding)}. {finding.evidence}")
        if number <= MOST_FIGURES:
            _add_close_up(report, review, finding, review.close_ups[number - 1])


def _add_corrections(report: Report, review: Review) -> None:
    report.heading("Corrections")
    report.text(
        "marigraph review -o corrections.csv writes this list. Check it against the station's log and levelling, and "
        "remove the # from any doubtful line that you accept. Then give --corrections corrections.csv to any command."
    )
    lines = [",".join(correction.cells()) for correction in review.corrections()]
    lines += [f"# {','.join(correction.cells())}" for correction in review.corrections(confident=False)]
    report.code("\n".join([",".join(COLUMNS), *lines]))


def _input_lines(review: Review) -> list[str]:
    levels = review.hourly["level"]
    has_level = levels.notna().to_numpy()
    longest_gap = pd.Series(levels.index[has_level]).diff().max() - pd.Timedelta(hours=1)
    lines = [f"{has_level.mean():.1%} of the hours have a level."]
    if longest_gap > pd.Timedelta(0):
        lines[0] += f" The longest gap is {duration_text(longest_gap.total_seconds())}."
    if files := review.metadata.get("files"):
        lines.insert(0, f"{counted(len(files), 'file')}: {', '.join(files)}.")
    lines.append(f"Latitude {review.metadata['latitude']:g}°; datum {review.metadata.get('datum') or 'not stated'}.")
    if applied := review.metadata.get("corrections"):
        lines.append(f"These corrections were applied first: {'; '.join(applied.splitlines())}.")
    return lines


def _add_overview(report: Report, review: Review) -> None:
    with styled_figure((10, 7)) as figure:
        residual_axes, lag_axes, anomaly_axes = figure.subplots(3, sharex=True)
        residual_axes.plot(*line_points(_times(review.hourly), review.hourly["residual"].to_numpy()), linewidth=0.5)
        residual_axes.set(title="Hourly residual, as recorded", ylabel="m")
        _draw_lags(lag_axes, review.daily)
        _draw_anomalies(anomaly_axes, review.daily)
        for number, finding in enumerate(review.findings, 1):
            axes = {"clock": lag_axes, "fault": residual_axes}.get(finding.kind, anomaly_axes)
            _mark(axes, finding, str(number) if number <= MOST_FIGURES else "")
        report.figure(figure, "The three series that are searched. The numbers are those of the findings.")


def _add_close_up(report: Report, review: Review, finding: Finding, near: pd.DataFrame) -> None:
    margin = min(max((finding.until - finding.since) / 2, LEAST_MARGIN), LARGEST_MARGIN)
    is_lasting_step = finding.ongoing and finding.kind != "drift"
    wide = slice(finding.since - margin, (finding.since if is_lasting_step else finding.until) + margin)
    with styled_figure((10, 3.2)) as figure:
        wide_axes, near_axes = figure.subplots(1, 2)
        if finding.kind == "clock":
            _draw_lags(wide_axes, review.daily[wide])
        elif finding.kind == "fault":
            hourly = review.hourly[wide]
            wide_axes.plot(*line_points(_times(hourly), hourly["residual"].to_numpy()), linewidth=0.7)
            wide_axes.set(title="Hourly residual", ylabel="m")
        else:
            _draw_anomalies(wide_axes, review.daily[wide])
        if finding.kind in ("clock", "fault"):
            near_axes.plot(_times(near), near["tide"], color=GREY, linestyle="--")
            near_axes.plot(_times(near), near["level"], color=BLUE)
            near_axes.set(title="At its start: level, and tide (dashed)", ylabel="m")
        else:
            near_axes.plot(_times(near), near["level"] - near["tide"], ".-", markersize=3, color=BLUE)
            near_axes.set(title="At its start: residual", ylabel="m")
        for axes in (wide_axes, near_axes):
            _mark(axes, finding)
            locator = AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
            axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        report.figure(figure, f"{finding.summary}: the shaded period.")


def _add_van_de_casteele(report: Report, levels: "pd.Series[float]", second_sensor: "pd.Series[float]") -> None:
    differences = (levels - second_sensor).dropna()
    differences = differences[:: len(differences) // 20_000 + 1]
    with styled_figure((10, 4)) as figure:
        time_axes, level_axes = figure.subplots(1, 2, width_ratios=[2, 1])
        time_axes.plot(_times(differences), differences, ".", markersize=1.5)
        time_axes.set(title="This sensor less the second", ylabel="m")
        level_axes.plot(differences, levels[differences.index], ".", markersize=1.5)
        level_axes.set(title="Van de Casteele diagram", xlabel="Difference (m)", ylabel="Level (m)")
        caption = (
            "Two sensors that agree give an upright line on the right. A slope is a scale error, and a loop a lag."
        )
        report.figure(figure, caption)


def _draw_lags(axes: Axes, daily: pd.DataFrame) -> None:
    axes.plot(_times(daily), daily["lag_s"] / SECONDS_PER_MINUTE, ".", markersize=3, color=BLUE)
    axes.set(title="How late each day's tide is", ylabel="minutes")


def _draw_anomalies(axes: Axes, daily: pd.DataFrame) -> None:
    smooth = daily["anomaly"].rolling(SMOOTHING_DAYS, min_periods=SMOOTHING_DAYS // 2, center=True).median()
    axes.plot(_times(daily), daily["anomaly"], ".", markersize=2, color=GREY, alpha=0.5)
    axes.plot(_times(daily), smooth, color=BLUE)
    axes.plot(_times(daily), daily["changes"], color="black", linewidth=1.5)
    axes.set(title=f"Daily anomaly, {SMOOTHING_DAYS}-day median, changes (black)", ylabel="m")


def _mark(axes: Axes, finding: Finding, label: str = "") -> None:
    since: Any = finding.since.to_datetime64()
    until: Any = finding.until.to_datetime64()
    limits = axes.get_xlim()
    axes.axvspan(since, until, color=COLOURS[finding.kind], alpha=0.15, linewidth=0)
    axes.axvline(since, color=COLOURS[finding.kind], linewidth=0.8)
    axes.text(since, 0.98, f" {label}", transform=axes.get_xaxis_transform(), va="top", fontweight="bold", clip_on=True)
    axes.set_xlim(limits)


def _times(table: "pd.DataFrame | pd.Series[float]") -> np.ndarray:
    return table.index.to_numpy("M8[ns]")


def _time_text(time: pd.Timestamp) -> str:
    return f"{time:%Y-%m-%d %H:%M}"


def _end_text(finding: Finding) -> str:
    return "the end" if finding.ongoing else _time_text(finding.until)
