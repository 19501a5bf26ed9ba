"""Harmonic analysis: choose constituents, solve, measure the noise, and keep what stands above it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from marigraph.tides import confidence, selection
from marigraph.tides.astronomy import HOUR, Waves, from_microseconds
from marigraph.tides.constituents import known_names
from marigraph.tides.least_squares import Design, Solution, misfit
from marigraph.tides.observations import Observations
from marigraph.tides.selection import Choice
from marigraph.tides.tide import Analysis, Tide
from marigraph_core.errors import InputError

_LEAST_HOURS, _LEAST_READINGS = 23, 12
_MOST_YEARS = 300
_MOST_UNSEEN = 6.5  # hours of the day; readings by daylight alone make minor lines pass for each other
_YEAR = 8766  # hours
_LEAST_SNR = 2  # below this, a constituent adds more noise to predictions than tide
_LEAST_AMPLITUDE, _LOUD = 1e-5, 0.005  # m


def fit_tide(
    levels: pd.Series | pd.DataFrame,
    latitude: float | None = None,
    *,
    constituents: Iterable[str] | None = None,
    infer: "bool | Tide" = True,
    robust: bool = True,
    bed_level: float | None = None,
) -> Tide:
    """Fit the tide to levels in metres, indexed by time, at any sampling and with any gaps.

    A DataFrame needs `level`; its `flag` and `reason` are heeded. `constituents` names exactly those to fit.
    Otherwise the record's length and noise choose them, and close neighbours that it cannot separate are inferred:
    from the equilibrium tide, or from the Tide of a nearby station given as `infer`.
    Readings at the `bed_level` of a drying harbour say only that the sea was no higher.
    """
    record = Observations.of(levels, bed_level)
    latitude = levels.attrs.get("latitude") if latitude is None else latitude
    if latitude is None:
        raise InputError("The levels do not state the station's latitude: give `latitude`, in degrees north.")
    hours = _length(record)
    named = constituents is not None
    wanted = selection.resolved(hours) if constituents is None else list(dict.fromkeys(known_names(constituents)))
    if not wanted:
        raise InputError("No constituents are named: name some, such as M2, or let the record choose them.")
    nearby = None if named or not infer else infer.constants if isinstance(infer, Tide) else {}
    design, choice, solution, spectrum = _solve(record, latitude, wanted, named, nearby, robust)
    if not named and (compounds := _loud_compounds(spectrum, design.waves, hours)):
        design, choice, solution, spectrum = _solve(record, latitude, wanted + compounds, named, nearby, robust)

    if not named and (unseen := _unseen_hours(record)) > _MOST_UNSEEN:
        raise InputError(
            f"No day has a level for the same {unseen:.0f} hours, so a full fit would go astray in them: "
            "give levels by day and night, or name the constituents to fit and distrust the diurnal ones."
        )

    noise = spectrum.noise_beside(design.waves.frequencies)
    table = _table(solution, choice, noise, design)
    if not named:
        heard = (table.snr >= _LEAST_SNR) & (table.amplitude >= _LEAST_AMPLITUDE) | table.index.isin(selection.MAIN)
        inferred = {name: tie for name, tie in choice.inferred.items() if heard[tie[0]]}
        choice = replace(choice, free=[name for name in choice.free if heard[name]], inferred=inferred)
        # Leaving the weak ones out does not make the rest better known.
        table.update(_table(solution, choice, noise, design)[["amplitude", "phase"]])
    table = table.loc[[*choice.free, *choice.inferred]].sort_values("amplitude", ascending=False)

    mean = design.offset + float(choice.estimate(solution.sums)[0])
    about = {name: str(levels.attrs[name]) for name in ("station", "datum") if levels.attrs.get(name)}
    summary = _summary(record, solution)
    return Tide(table, mean, latitude, "foreman", summary, record.bed, about.get("station"), about.get("datum"))


def _length(record: Observations) -> float:
    """In hours, of a record that is fit to analyse."""
    ticks = record.ticks[record.side == 0]
    hours = float(ticks[-1] - ticks[0]) / HOUR if len(ticks) else 0.0
    if len(ticks) < _LEAST_READINGS or hours < _LEAST_HOURS:
        raise InputError(
            f"{len(ticks)} usable levels over {hours:.0f} hours are too few to fit a tide: "
            "give at least a day, and a month if you can."
        )
    if record.ticks[-1] - record.ticks[0] > _MOST_YEARS * _YEAR * HOUR:
        raise InputError(f"The levels span more than {_MOST_YEARS} years: look for a wrong date.")
    if np.ptp(record.levels) == 0:
        raise InputError(
            f"Every level is {record.levels[0]:g} m, so there is no tide to fit: check the gauge or column."
        )
    return hours * len(ticks) / (len(ticks) - 1)


def _unseen_hours(record: Observations) -> float:
    """The longest part of the day in which the gauge was never read."""
    quarters = np.flatnonzero(np.bincount(record.ticks // (HOUR // 4) % 96))
    return float(np.diff(quarters, append=quarters[0] + 96).max()) / 4


def _solve(
    record: Observations,
    latitude: float,
    wanted: list[str],
    named: bool,
    nearby: dict[str, complex] | None,
    robust: bool,
) -> tuple[Design, Choice, Solution, confidence.Spectrum]:
    """Fit those of `wanted` that the record tells apart. With no `nearby`, not even an empty one, infer nothing."""
    names = list(dict.fromkeys([*wanted, *(() if nearby is None else selection.NEIGHBOURS)]))
    design = Design(Waves(latitude, names), record)
    free = selection.distinct(design.sums, names, wanted, named)
    # A trend would bias the slow constituents of a long record. It is fitted, and then thrown away.
    trend = record.ticks[-1] - record.ticks[0] > 2 * _YEAR * HOUR and selection.trend_is_distinct(
        design.sums, names, free
    )
    choice = Choice(names, free, {}, bool(trend))
    if nearby is not None:
        choice = _with_inference(choice, design, nearby)
    frequencies = design.waves.frequencies
    # The noise sets how far ties give, and a tie that gives leaves less noise.
    for rounds_left in reversed(range(4 if choice.inferred else 1)):
        solution = design.solve(choice, robust)
        spectrum = confidence.Spectrum(record.ticks, solution, frequencies[[names.index(name) for name in free]])
        if rounds_left:
            choice = selection.loosened(choice, solution.sums, spectrum.noise_beside(frequencies).variance, frequencies)
    return design, choice, solution, spectrum


def _loud_compounds(spectrum: confidence.Spectrum, fitted: Waves, hours: float) -> list[str]:
    """Shallow water makes compound tides beyond the standard set. They show as peaks in the residuals."""
    extra = Waves(0, selection.unusual())
    peaks, taken, found = spectrum.peaks(extra.frequencies), fitted.frequencies, []
    for line in np.argsort(-peaks, kind="stable"):
        if peaks[line] >= _LOUD and np.abs(taken - extra.frequencies[line]).min() * hours >= selection.RAYLEIGH:
            found.append(extra.names[line])
            taken = np.append(taken, extra.frequencies[line])
    return found


def _with_inference(choice: Choice, design: Design, nearby: dict[str, complex]) -> Choice:
    """Infer neighbours, unless the record plainly lacks them, as a single made-up wave does."""
    tied = replace(choice, inferred=selection.infer(choice.free, nearby))
    refuted = misfit(design.sums, tied) > 4 * misfit(design.sums, choice)
    return choice if refuted else tied


def _table(solution: Solution, choice: Choice, noise: confidence.Noise, design: Design) -> pd.DataFrame:
    parts = choice.estimate(solution.sums)[2:].reshape(-1, 2)
    amplitude, covariance = np.hypot(*parts.T), confidence.covariances(solution, choice, noise)
    unsteady = confidence.unsteadiness(design.waves, amplitude, design.record.ticks)[:, None, None] * np.eye(2)
    amplitude_ci, phase_ci = confidence.intervals(parts, covariance + unsteady, noise.freedom)
    columns = {
        "frequency": design.waves.frequencies,
        "amplitude": amplitude,
        "phase": np.degrees(np.arctan2(parts[:, 1], parts[:, 0])) % 360,
        "amplitude_ci": amplitude_ci,
        "phase_ci": phase_ci,
        "snr": amplitude**2 / np.maximum(np.trace(covariance, axis1=1, axis2=2), 1e-18),
        "inferred": [name in choice.inferred for name in choice.names],
    }
    return pd.DataFrame(columns, pd.Index(choice.names, name="name"))


def _summary(record: Observations, solution: Solution) -> Analysis:
    exact = record.side == 0
    used = exact & (solution.weights >= 0.5)
    start, end = from_microseconds(record.ticks[[0, -1]])
    return Analysis(
        start=start,
        end=end,
        readings=int(used.sum()),
        outliers=int(exact.sum() - used.sum()),
        bounds=int((~exact).sum()),
        residual_rms=float(np.sqrt(np.mean(solution.residuals[used] ** 2))),
    )
