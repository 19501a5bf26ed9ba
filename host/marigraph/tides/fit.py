"""Harmonic analysis: choose constituents, solve, measure the noise, and keep what stands above it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from marigraph.tides import confidence, sampling
from marigraph.tides.astronomy import Waves
from marigraph.tides.clock_jumps import find_clock_jumps
from marigraph.tides.constituents import known_names
from marigraph.tides.least_squares import HarmonicFitter, Solution, residual_sum_of_squares
from marigraph.tides.normal_equations import FIRST_WAVE, MEAN
from marigraph.tides.observations import Observations, thinned
from marigraph.tides.selection import (
    MAIN,
    RAYLEIGH,
    REFERENCES,
    Selection,
    inferences,
    nonstandard_compounds,
    resolved_constituents,
    select,
    with_inference_weights,
    with_trend_if_independent,
)
from marigraph.tides.tide import Analysis, Tide
from marigraph.tides.times import HOUR_US, from_microseconds
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_YEAR

_LEAST_SNR = 2  # below this, a constituent adds more noise to predictions than tide
_LEAST_AMPLITUDE_M = 1e-5
_LEAST_COMPOUND_AMPLITUDE_M = 0.005
_LEAST_SPAN_FOR_TREND_US = 2 * HOURS_PER_YEAR * HOUR_US
_INFERENCE_REFITS = 3
_MOST_MISFIT_RATIO_OF_INFERENCE = 4
_OUTLIER_WEIGHT = 0.5  # a reading with less is counted as an outlier


@dataclass(frozen=True)
class _Fit:
    fitter: HarmonicFitter
    selection: Selection
    solution: Solution
    spectrum: confidence.ResidualSpectrum


def fit_tide(
    levels: pd.Series | pd.DataFrame,
    latitude: float | None = None,
    *,
    constituents: Iterable[str] | None = None,
    infer: "bool | Tide" = True,
    robust: bool = True,
    bed_level: float | None = None,
    averaged_over: timedelta | str | None = None,
) -> Tide:
    """Fit the tide to a record with any sampling and any gaps.

    Args:
        levels: Metres, indexed by time. A DataFrame needs `level`, and its `flag` and `reason` are heeded.
        latitude: Degrees north. By default, `levels.attrs["latitude"]`.
        constituents: Fit exactly these. By default, the record's length and noise choose them.
        infer: Whether to infer close neighbours that the record cannot separate. True uses the equilibrium tide's
            ratios, and the `Tide` of a nearby station uses its ratios.
        robust: Whether outliers lose their weight.
        bed_level: Metres at which the harbour dries. A reading there says only that the sea was no higher.
        averaged_over: If each level is a plain mean centred on its time, the length of that mean, such as "1h".
            Averaging makes the tide smaller, and the amplitudes are corrected for it.

    Returns:
        The constants. Its `notes` tell of a clock that seems to jump.

    Raises:
        InputError: If the record's length or sampling cannot support the fit.
    """
    record = Observations.from_table(thinned(levels), bed_level)
    latitude = levels.attrs.get("latitude") if latitude is None else latitude
    if latitude is None:
        raise InputError("The levels do not state the station's latitude: give `latitude`, in degrees north.")
    averaging_h = _averaging_h(averaged_over)
    span_h = sampling.checked_span_h(record)

    if constituents is None:
        fit = _fit_supported_constituents(record, latitude, span_h, infer, robust)
        sampling.check_whole_day_is_sampled(record)
        selection, table = _significant_constituents(fit)
    else:
        names = list(dict.fromkeys(known_names(constituents)))
        if not names:
            raise InputError("No constituents are named: name some, such as M2, or let the record choose them.")
        fit = _fit(record, latitude, names, all_required=True, infer=False, robust=robust)
        selection = fit.selection
        table = _constituent_table(fit)

    gain = np.sinc(table["frequency"] * averaging_h)
    table["amplitude"] /= gain
    table["amplitude_ci"] /= gain
    exact = record.censoring == 0
    jumps = find_clock_jumps(record.times_us[exact], fit.solution.fitted[exact], fit.solution.residuals[exact])
    table["phase_ci"] = (table["phase_ci"] + 360 * table["frequency"] * jumps.possible_bias_h).clip(upper=180)
    about = {name: str(levels.attrs[name]) for name in ("station", "datum") if levels.attrs.get(name)}
    return Tide(
        constituents=table.sort_values("amplitude", ascending=False),
        mean=fit.fitter.offset + float(selection.estimate(fit.solution.normal).unknowns[MEAN]),
        latitude=latitude,
        analysis=_analysis(record, fit.solution),
        bed=record.bed,
        station=about.get("station"),
        datum=about.get("datum"),
        notes=jumps.notes,
    )


def _averaging_h(averaged_over: timedelta | str | None) -> float:
    if averaged_over is None:
        return 0.0
    try:
        length = pd.Timedelta(averaged_over)
    except (ValueError, OverflowError):
        length = pd.Timedelta(0)
    if not pd.Timedelta(seconds=1) <= length <= pd.Timedelta(hours=1):
        raise InputError(f"`averaged_over` cannot be {str(averaged_over)[:40]!r}: give 1s to 1h, such as 15min.")
    return length / pd.Timedelta(hours=1)


def _fit_supported_constituents(
    record: Observations, latitude: float, span_h: float, infer: "bool | Tide", robust: bool
) -> _Fit:
    """Fit the standard constituents that the record resolves, and then any compound tides that it shows."""
    wanted = resolved_constituents(span_h)
    fit = _fit(record, latitude, wanted, all_required=False, infer=infer, robust=robust)
    compounds = _compounds_in_residuals(fit, span_h)
    if not compounds:
        return fit
    del fit  # Its arrays are as long as the record.
    return _fit(record, latitude, wanted + compounds, all_required=False, infer=infer, robust=robust)


def _fit(
    record: Observations, latitude: float, wanted: list[str], all_required: bool, infer: "bool | Tide", robust: bool
) -> _Fit:
    """Fit those of `wanted` that the record tells apart."""
    names = list(dict.fromkeys([*wanted, *REFERENCES])) if infer else wanted
    fitter = HarmonicFitter(Waves(latitude, names), record)
    selection = select(fitter.normal, names, wanted, all_required)
    # A trend would bias the slow constituents of a long record. It is fitted, and then thrown away.
    if record.times_us[-1] - record.times_us[0] > _LEAST_SPAN_FOR_TREND_US:
        selection = with_trend_if_independent(selection, fitter.normal)
    if infer:
        selection = _with_inferences(selection, fitter, infer.constants if isinstance(infer, Tide) else {})

    frequencies = fitter.waves.frequencies
    free_frequencies = frequencies[[names.index(name) for name in selection.free]]

    def solved(selection: Selection) -> _Fit:
        solution = fitter.reweighted(selection.estimate, robust)
        spectrum = confidence.ResidualSpectrum(record.times_us, solution, free_frequencies)
        return _Fit(fitter, selection, solution, spectrum)

    # The noise sets the inferences' weights, and those weights change the noise that is left.
    fit = solved(selection)
    for _ in range(_INFERENCE_REFITS if selection.inferred else 0):
        noise = fit.spectrum.noise_at(frequencies).variance
        fit = solved(with_inference_weights(fit.selection, fit.solution.normal, noise, frequencies))
    return fit


def _with_inferences(selection: Selection, fitter: HarmonicFitter, nearby: dict[str, complex]) -> Selection:
    """Infer neighbours, unless the record plainly lacks them, as a single made-up wave does."""
    inferring = replace(selection, inferred=inferences(selection.free, nearby))
    misfit_with = residual_sum_of_squares(fitter.normal, inferring.estimate(fitter.normal))
    misfit_without = residual_sum_of_squares(fitter.normal, selection.estimate(fitter.normal))
    return selection if misfit_with > _MOST_MISFIT_RATIO_OF_INFERENCE * misfit_without else inferring


def _compounds_in_residuals(fit: _Fit, span_h: float) -> list[str]:
    """Shallow water makes compound tides beyond the standard set. They show as peaks in the residuals."""
    candidates = Waves(0, nonstandard_compounds())
    amplitudes = fit.spectrum.peak_amplitudes(candidates.frequencies)
    taken = fit.fitter.waves.frequencies
    found = []
    for position in np.argsort(-amplitudes, kind="stable"):
        frequency = candidates.frequencies[position]
        is_resolved = np.abs(taken - frequency).min() * span_h >= RAYLEIGH
        if is_resolved and amplitudes[position] >= _LEAST_COMPOUND_AMPLITUDE_M:
            found.append(candidates.names[position])
            taken = np.append(taken, frequency)
    return found


def _significant_constituents(fit: _Fit) -> tuple[Selection, pd.DataFrame]:
    """Drop the constituents that do not stand above the noise, and solve again for the rest."""
    table = _constituent_table(fit)
    is_significant = (table["snr"] >= _LEAST_SNR) & (table["amplitude"] >= _LEAST_AMPLITUDE_M)
    kept = set(table.index[is_significant]) | set(MAIN)
    selection = replace(
        fit.selection,
        free=[name for name in fit.selection.free if name in kept],
        inferred={name: each for name, each in fit.selection.inferred.items() if each.reference in kept},
    )
    reduced = _constituent_table(replace(fit, selection=selection))
    # Leaving the weak ones out does not make the rest better known, so the intervals stay.
    return selection, table.loc[reduced.index].assign(amplitude=reduced["amplitude"], phase=reduced["phase"])


def _constituent_table(fit: _Fit) -> pd.DataFrame:
    waves = fit.fitter.waves
    selection = fit.selection
    estimate = selection.estimate(fit.solution.normal)
    parts = estimate.unknowns[FIRST_WAVE:].reshape(-1, 2)
    amplitude = np.hypot(*parts.T)
    noise = fit.spectrum.noise_at(waves.frequencies)
    blocks = [estimate.covariance[np.ix_(own, own)] for own in map(selection.columns, waves.names)]
    covariances = np.array(blocks) * noise.variance[:, None, None]
    long_term = confidence.long_term_variance(waves, amplitude, fit.fitter.record.times_us)
    total_covariances = covariances + long_term[:, None, None] * np.eye(2)
    amplitude_ci, phase_ci = confidence.half_widths(parts, total_covariances, noise.degrees_of_freedom)
    columns = {
        "frequency": waves.frequencies,
        "amplitude": amplitude,
        "phase": np.degrees(np.arctan2(parts[:, 1], parts[:, 0])) % 360,
        "amplitude_ci": amplitude_ci,
        "phase_ci": phase_ci,
        "snr": amplitude**2 / np.maximum(np.trace(covariances, axis1=1, axis2=2), 1e-18),
        "inferred": [name in selection.inferred for name in waves.names],
    }
    return pd.DataFrame(columns, pd.Index(waves.names, name="name")).loc[[*selection.free, *selection.inferred]]


def _analysis(record: Observations, solution: Solution) -> Analysis:
    exact = record.censoring == 0
    used = exact & (solution.weights >= _OUTLIER_WEIGHT)
    start, end = from_microseconds(record.times_us[[0, -1]])
    return Analysis(
        start=start,
        end=end,
        readings=int(used.sum()),
        outliers=int(exact.sum() - used.sum()),
        bounds=int((~exact).sum()),
        residual_rms=float(np.sqrt(np.mean(solution.residuals[used] ** 2))),
    )
