"""Fitting the tide and the residual's spectrum in turns, from a day of levels or from decades."""

from dataclasses import dataclass, replace

import numpy as np

from marigraph.forecast.bands import TheoreticalErrors
from marigraph.forecast.fitted_tide import FittedTide, hours_to_microseconds
from marigraph.forecast.history import HourlyArrays
from marigraph.forecast.hours import HORIZON, LEADS, Array
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.spectrum import SpectralModel, storminess
from marigraph.tides import Waves
from marigraph.tides.least_squares import HarmonicFitter
from marigraph.tides.normal_equations import FIRST_WAVE
from marigraph.tides.observations import Observations
from marigraph.tides.prior import PublishedConstants, Sideband, TidePrior, coastal_amplification, standard_sidebands
from marigraph.tides.times import from_microseconds
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR

_WHITENING_ORDER = 12  # so that a storm does not count as many independent hours
_HOURS_FOR_MINOR_CONSTITUENTS = 60 * HOURS_PER_DAY
_HOURS_FOR_SIDEBANDS = 2 * HOURS_PER_YEAR
_SHORT_RECORD_H = HOURS_PER_YEAR // 2  # a shorter record's tide absorbs some of the residual
_TIDE_ERROR_DRAWS = 8
# Two of the prior's groups.
_QUARTER_DIURNAL = 4
_SIXTH_DIURNAL = 6
_AMPLIFICATION_POWER_OF_EXCESS = 2 / 3  # Overtides grow as the power 1.5 of the amplification.
_MOST_AMPLIFICATION = 10

# What the variance of the tide's error is multiplied by. The prior of an amplified tide holds most of that already.
_OPEN_SEA_INFLATIONS = (1.3, 2.5)  # for a new gauge, and for an old one
_AMPLIFIED_INFLATION = 1.2
_SETTLING_H = 20 * HOURS_PER_DAY  # by which it is half way between those

# In the first days the variance of a forecast grows by so many hours, divided by the hours of the record.
_UNSEEN_H = (1, 7)  # at the equator, and at a pole
_FIRST_LEADS_EXCESS = 2.5  # It grows so many times more again at the first lead.
_FIRST_LEADS_H = 6  # in which that excess falls to 1/e

# A spike is a second difference of so many times the median one, and of at least so many metres.
_SPIKE_MEDIANS = 17
_SPIKE_MEDIANS_WITH_TIDE = 8  # before there is a tide to subtract
_LEAST_SPIKE_M = 0.2

_LEAST_PEAK_POWER_RATIO = 70  # to the spectrum around it; weaker peaks were not found to last
_MOST_PEAKS = 100
_BACKGROUND_BINS = 32


@dataclass(frozen=True)
class TideAnalysis:
    """A fitted tide, with what it leaves."""

    tide: FittedTide
    covariance: Array  # of the real and the negative imaginary part of each constant in turn
    scales: Array  # of the prior's groups
    series: ResidualSeries
    spike_limit_m: float
    spectrum: SpectralModel
    amplification: float  # that the prior was made for

    def theoretical_errors(self, hours_in_use: float) -> TheoreticalErrors:
        """Return the errors to expect in the hours until the next fit."""
        series = self.series
        memory_h = self.spectrum.memory_h
        issue_hour = series.history.last_hour + int(hours_in_use / 2)
        near = _design(self.tide.waves, issue_hour + np.arange(1 - memory_h, HORIZON + 1))
        far = _design(self.tide.waves, issue_hour + np.arange(3 * HORIZON, 4 * HORIZON) + 1)
        # Constituents vary in time by about their remaining standard error, so that error is inflated.
        open_sea_share = 1 / self.amplification
        open_sea_inflation = np.interp(len(series) / (len(series) + _SETTLING_H), (0, 1), _OPEN_SEA_INFLATIONS)
        covariance = self.covariance * np.interp(open_sea_share, (0, 1), (_AMPLIFIED_INFLATION, open_sea_inflation))
        widening = _first_days_widening(series.history.level_count, self.tide.waves.latitude)
        sensitivity = self.spectrum.errors(near)
        tide_variance = np.mean(np.sum(far @ covariance * far, axis=1))
        residual_variance = max(np.var(series.residual), self.spectrum.covariance[0])
        return TheoreticalErrors(
            weather_covariance=self.spectrum.error_covariance() * np.outer(widening, widening),
            tide_covariance=sensitivity @ covariance @ sensitivity.T * np.outer(widening, widening),
            climate_sigma=float(np.sqrt(residual_variance + tide_variance)),
        )


def analyse(history: HourlyArrays, latitude: float, published: PublishedConstants | None) -> TideAnalysis:
    """Fit ever more waves. Each round whitens the levels by the last one's spectrum, and leaves out its spikes."""
    amplification = coastal_amplification(history.level)
    has_published = published is not None

    def refit(prior: TidePrior, last: TideAnalysis) -> TideAnalysis:
        return _fit_round(replace(prior, scales=last.scales), last.series, last.spectrum, published, amplification)

    prior = TidePrior.create(latitude, amplification, all_constituents=has_published, has_published=has_published)
    analysis = _fit_round(prior, _without_tide(history), SpectralModel.expected(latitude), published, amplification)
    if history.level_count < _SHORT_RECORD_H:
        # A small tide can be a shallow sea's too. Its quarter-diurnal waves then show how much more is still unknown.
        excess = analysis.scales[_QUARTER_DIURNAL] / prior.expected_scales[_QUARTER_DIURNAL]
        amplification = min(amplification * max(excess, 1) ** _AMPLIFICATION_POWER_OF_EXCESS, _MOST_AMPLIFICATION)
        prior = TidePrior.create(latitude, amplification, all_constituents=has_published, has_published=has_published)
        analysis = refit(prior, replace(analysis, scales=np.maximum(analysis.scales, prior.scales)))
    if history.level_count >= _HOURS_FOR_MINOR_CONSTITUENTS:
        prior = TidePrior.create(latitude, amplification, all_constituents=True, has_published=has_published)
    if history.level_count < _HOURS_FOR_SIDEBANDS:
        return refit(prior, analysis)
    prior = _with_2mn2(prior.with_sidebands(standard_sidebands()))
    analysis = refit(prior, analysis)
    peaks = _peaks_in_residual(analysis.series, prior.waves)
    return refit(prior.with_sidebands(peaks), analysis) if peaks else analysis


def quick_tide(history: HourlyArrays, latitude: float) -> FittedTide:
    """Fit the constituents in one round, without sidebands. That is nearly enough for a neighbour."""
    prior = TidePrior.create(latitude, coastal_amplification(history.level), all_constituents=True, has_published=False)
    return _fit_tide(prior, _without_tide(history), SpectralModel.expected(latitude), None)[0]


def spike_limit_m(series: ResidualSeries, medians: float = _SPIKE_MEDIANS) -> float:
    """Return the second difference above which an hour of this series counts as a spike."""
    return max(medians * float(np.median(series.roughness[series.known])), _LEAST_SPIKE_M)


def _first_days_widening(hours: int, latitude: float) -> Array:
    """Return what each lead's error is multiplied by, since a few tides cannot show a coast's overtides and seiches.

    The fitted tide absorbs those, and is then wrong within hours. They are largest in the stormy seas of the shelves.
    """
    unseen_h = np.interp(storminess(latitude), (0, 1), _UNSEEN_H)
    return np.asarray(np.sqrt(1 + unseen_h / hours * (1 + _FIRST_LEADS_EXCESS * np.exp((1 - LEADS) / _FIRST_LEADS_H))))


def _with_2mn2(prior: TidePrior) -> TidePrior:
    """Add 2MN2, which has the frequency of L2 but not its strong cycle of 4.4 years.

    In shallow water it is the larger of the two. Sidebands would stand in for it, and go wrong after the record ends.
    """
    m2, n2 = Waves(prior.waves.latitude, ["M2", "N2"]).frequencies
    prior = prior.with_sidebands((Sideband("M2", m2 - n2),))
    # The same friction makes it and the sixth-diurnal tides, so it takes their scale.
    return replace(prior, groups=np.append(prior.groups[:-1], _SIXTH_DIURNAL))


def _without_tide(history: HourlyArrays) -> ResidualSeries:
    no_tide = np.zeros(len(history) + HORIZON)
    limit_m = spike_limit_m(ResidualSeries(history, no_tide, np.inf), _SPIKE_MEDIANS_WITH_TIDE)
    return ResidualSeries(history, no_tide, limit_m)


def _fit_round(
    prior: TidePrior,
    last_series: ResidualSeries,
    last_spectrum: SpectralModel,
    published: PublishedConstants | None,
    amplification: float,
) -> TideAnalysis:
    history = last_series.history
    tide, covariance, scales = _fit_tide(prior, last_series, last_spectrum, published)
    hourly_tide = tide.hourly(history.first_hour, len(history) + HORIZON)
    # Sea level drifts, and a gauge may be moved, so the mean is that of the last year.
    tide.mean = float((history.level - hourly_tide[:-HORIZON])[last_series.trainable][-HOURS_PER_YEAR:].mean())
    hourly_tide += tide.mean
    limit_m = spike_limit_m(ResidualSeries(history, hourly_tide, np.inf))
    series = ResidualSeries(history, hourly_tide, limit_m)

    tide_errors = np.empty((0, len(history)))
    if len(history) < _SHORT_RECORD_H:
        noise = np.random.default_rng(1).standard_normal((len(covariance), _TIDE_ERROR_DRAWS))
        design = _design(tide.waves, history.first_hour + np.arange(len(history)))
        tide_errors = (design @ (np.linalg.cholesky(covariance) @ noise)).T
    spectrum = SpectralModel.fit(series, tide.waves.latitude, tide_errors)
    return TideAnalysis(tide, covariance, scales, series, limit_m, spectrum, amplification)


def _fit_tide(
    prior: TidePrior, series: ResidualSeries, spectrum: SpectralModel, published: PublishedConstants | None
) -> tuple[FittedTide, Array, Array]:
    """Return the tide about a mean of zero, the covariance of its constants, and the prior's corrected scales."""
    rows = np.flatnonzero(series.trainable)
    times_us = hours_to_microseconds(series.first_hour + rows)
    record = Observations(times_us, series.history.level[rows], np.zeros(len(rows), np.int8))
    fitter = HarmonicFitter(prior.waves, record, spectrum.whitening_filters(_WHITENING_ORDER))
    prior_mean = published.for_waves(prior.waves, times_us[-1]) if published else None
    estimate, scales = prior.posterior(fitter.normal, prior_mean)
    return FittedTide(prior.waves, estimate.constants, 0.0), estimate.covariance[FIRST_WAVE:, FIRST_WAVE:], scales


def _design(waves: Waves, hours: Array) -> Array:
    return waves.basis(from_microseconds(hours_to_microseconds(hours))).view(float)


def _peaks_in_residual(series: ResidualSeries, fitted: Waves) -> tuple[Sideband, ...]:
    """Find the sharpest peaks in the residual's spectrum, since every estuary has compound tides of its own."""
    size = 1 << (4 * len(series)).bit_length()
    changes = np.where(series.trainable[1:], np.diff(series.residual), 0).astype(np.float32)
    power = np.abs(np.fft.rfft(changes, size)[:-1]) ** 2 + 1e-12
    band_width = 1 << (size // len(series) * _BACKGROUND_BINS).bit_length()
    background = np.median(power.reshape(-1, band_width), axis=1) / np.log(2)
    # The loudest of three adjacent bands is taken, so that a broad cusp does not count as a peak.
    background = np.maximum.reduce([np.roll(background, shift) for shift in (-1, 0, 1)])
    ratio = power / background.repeat(band_width)
    peaks = 1 + np.flatnonzero(ratio[1:-1] > np.maximum(ratio[:-2], ratio[2:]).clip(_LEAST_PEAK_POWER_RATIO))

    taken = np.append(fitted.frequencies, 0)
    found = []
    for peak in peaks[np.argsort(-ratio[peaks])][: 4 * _MOST_PEAKS]:
        before, top, after = np.log(power[peak - 1 : peak + 2], dtype=float)
        vertex = np.clip((before - after) / (2 * (before - 2 * top + after) - 1e-12), -1, 1)
        frequency = (peak + vertex) / size
        if np.abs(taken - frequency).min() > 0.9 / len(series):
            taken = np.append(taken, frequency)
            found.append(Sideband.at(frequency))
    return tuple(found[:_MOST_PEAKS])
