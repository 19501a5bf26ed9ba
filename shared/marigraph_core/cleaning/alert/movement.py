"""What the alert measures in the trusted levels. Nothing here decides anything."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.checks.jumps import CYCLE_POINTS
from marigraph_core.cleaning.history import History
from marigraph_core.cleaning.parameters import BACKSTOP, BANDS, PeriodBand
from marigraph_core.cleaning.samples import Floats, Mask
from marigraph_core.cleaning.tide import ExpectedTide
from marigraph_core.units import SECONDS_PER_MINUTE

# Coarse samples round each window up, so the history is this much longer than the windows are.
_SPARE_SAMPLES = 12
# The smallest detectable wave is stated for this period, which is typical of tsunamis.
TYPICAL_PERIOD_S = 20.0 * SECONDS_PER_MINUTE


class DetectorInput(NamedTuple):
    """What the fault checks hand to the alert, with one element to a sample. Sizes are in metres."""

    time: Floats
    level: Floats  # with its tide and without its steps; NaN where it is missing or flat
    is_trusted: Mask  # False where the level is withheld
    released: Floats  # how many withheld samples just before this one are now known to have been a wave
    still_s: Floats  # for how long the reading has stood still
    lag: Floats  # how far a still reading is behind the tide
    noise: Floats  # how ragged the withheld levels are
    lost_front: Floats  # how far the water had moved when it was lost in mid-wave
    sensor_error: Floats  # how large a false wave the sensor could make
    backstop_only: Mask  # a technician is at work, or the harbour may be dry


class Movement(NamedTuple):
    """All sizes are in metres, with one column to a sample. The two-dimensional ones have one row to a band."""

    seen: Mask  # the sample is trusted
    departure: Floats  # from the expected level, signed; NaN where the water is not seen
    amplitude: Floats  # the same without wind waves
    recent_range: Floats  # from crest to trough over CALM_WINDOW_S
    noise: Floats  # the sample-to-sample noise of minute means
    is_disturbed: Mask  # that noise is far above its steady size, as after a ship's wake
    backstop_wave: Floats  # the backstop's measure of the wave, on levels with the tide left in
    band_is_seen: Mask  # enough of the band's window was seen
    band_wave: Floats  # each band's measure of the wave
    confirmed_wave: Floats  # the least of that over CONFIRMATION_S
    tide_movement: Floats  # how far the expected tide moves in the band's lead time
    lag: Floats  # how far a still reading fell behind the tide within all that the band looks back on


@dataclass
class MovementMeter:
    """Keeps the last two hours of trusted levels."""

    interval: float
    times: History = field(default_factory=History)
    levels: History = field(default_factory=History)
    is_water: History = field(default_factory=History)
    lags: History = field(default_factory=History)
    withheld_noise: History = field(default_factory=History)
    backstop_only: History = field(default_factory=History)

    def measure(self, samples: DetectorInput, tide: ExpectedTide) -> Movement:
        """Measure the water at each of these samples, from that sample and earlier ones.

        The tide is taken off the whole history again each time, so that learning a new tide makes no wave.
        """
        keep = self._samples(2 * parameters.BASELINE_S + rolling.longest_bridge_s(self.interval)) + _SPARE_SAMPLES
        new = slice(keep, None)
        time = self.times.extend(samples.time, keep, samples.time[0])
        trusted = self._trusted(samples, keep)
        lag = self.lags.extend(np.abs(samples.lag), keep, 0.0)
        backstop_only = self.backstop_only.extend(samples.backstop_only.astype(float), keep, 0.0)
        seen = np.isfinite(samples.level) & samples.is_trusted
        tide_height = tide.height(time)
        level, is_bridged = self._joined(time, trusted)
        is_bridged *= 1 - backstop_only
        detided, _ = self._joined(time, trusted - tide_height)

        baseline = self._mean(self._mean(detided, parameters.BASELINE_S), parameters.BASELINE_S)
        departure = np.where(seen, (detided - baseline)[new], np.nan)
        amplitude = np.where(seen, (self._mean(detided, BACKSTOP.smoothing_s) - baseline)[new], np.nan)
        smooth = self._mean(detided, parameters.CALM_SMOOTHING_S)
        noise, steady_noise = self._noise(detided, self.withheld_noise.extend(samples.noise, keep, 0.0))
        waves = [wave_size(detided, band, self.interval) for band in BANDS]
        windows = [self._samples(band.lead_s) + max(self._samples(band.reference_s), 2) for band in BANDS]
        return Movement(
            seen=seen,
            departure=departure,
            amplitude=amplitude,
            recent_range=rolling.moving_range(smooth, self._samples(parameters.CALM_WINDOW_S) + 1)[new],
            noise=noise[new],
            is_disturbed=(noise > parameters.DISTURBANCE_RATIO * steady_noise + parameters.STILL_RANGE_M)[new],
            backstop_wave=backstop_size(level, self.interval)[new],
            band_is_seen=np.array(
                [rolling.moving_mean(is_bridged, size)[new] > parameters.SEEN_SHARE - 1e-9 for size in windows]
            ),
            band_wave=np.array([wave[new] for wave in waves]),
            confirmed_wave=np.array([confirmed(wave, self.interval)[new] for wave in waves]),
            tide_movement=np.abs([rolling.difference(tide_height, self._samples(band.lead_s))[new] for band in BANDS]),
            lag=np.array(
                [rolling.moving_max(lag, self._samples(band.lead_s + 2 * band.reference_s))[new] for band in BANDS]
            ),
        )

    def _trusted(self, samples: DetectorInput, keep: int) -> Floats:
        """Return the old and the new levels, with NaN for those that are still withheld.

        A level that is released later is no look-ahead, because nothing is measured at a sample that was withheld.
        """
        is_water = self.is_water.extend(samples.is_trusted.astype(float), keep, 0.0)
        for position in np.flatnonzero(samples.released):
            end = keep + position
            is_water[max(end - int(samples.released[position]), 0) : end] = 1
        self.is_water.revise(is_water)
        return np.where(is_water, self.levels.extend(samples.level, keep), np.nan)

    def _samples(self, seconds: float) -> int:
        return rolling.samples_in(seconds, self.interval)

    def _mean(self, values: Floats, seconds: float) -> Floats:
        return rolling.moving_mean(values, self._samples(seconds))

    def _joined(self, time: Floats, level: Floats) -> tuple[Floats, Floats]:
        """Return the levels as one unbroken line, and a 1 for each sample that is not in a long gap.

        The line crosses a short gap straight. It leaves out the change across a long gap.
        """
        known = np.flatnonzero(np.isfinite(level))
        is_bridged = np.zeros(len(time))
        if not len(known):
            return np.zeros(len(time)), is_bridged
        is_short = np.diff(time[known]) <= rolling.longest_bridge_s(self.interval)
        is_bridged[known[0] + 1 : known[-1] + 1] = np.repeat(is_short, np.diff(known))
        joined = np.cumsum(np.append(0.0, np.diff(level[known]) * is_short))
        return np.interp(np.arange(len(time)), known, joined), is_bridged

    def _noise(self, detided: Floats, withheld_noise: Floats) -> tuple[Floats, Floats]:
        """Return the noise of the last minutes, and the steady noise, which is never more."""
        if self.interval >= parameters.COARSE_INTERVAL_S:
            return np.zeros(len(detided)), np.zeros(len(detided))  # in coarse samples a wave looks like noise
        minute = self._samples(SECONDS_PER_MINUTE)
        trusted_noise = rolling.white_noise(rolling.moving_mean(detided, minute), minute)
        largest = rolling.moving_max(trusted_noise, self._samples(parameters.NOISE_WINDOW_S))
        # Withheld levels are not in the means, so they cast doubt only on the few levels that follow them.
        doubt_samples = max(CYCLE_POINTS - 2, 2 * minute)
        largest = np.maximum(largest, rolling.moving_max(withheld_noise, doubt_samples) / np.sqrt(minute))
        # Ten minutes can be quiet by chance. For white noise, the largest value is about twice the mean.
        steady = 2 * self._mean(trusted_noise, parameters.BASELINE_S)
        return np.maximum(largest, steady), steady


def wave_size(level: Floats, band: PeriodBand, interval: float) -> Floats:
    """Return how far the level has left both its earlier level and its earlier course, on the same side.

    A slope alone, such as an error of the expected tide, leaves the earlier level but not the course. Water that
    comes to rest leaves the course but not the level. A wave leaves both.
    """
    smoothing = rolling.samples_in(band.smoothing_s, interval)
    lead = rolling.samples_in(band.lead_s, interval)
    reference = max(rolling.samples_in(band.reference_s, interval), 2)
    earlier = rolling.lagged(rolling.moving_mean(level, reference), lead)
    slope = rolling.difference(earlier, reference) / reference
    from_level = rolling.moving_mean(level, smoothing) - earlier
    from_course = from_level - slope * (lead + (reference - smoothing) / 2)
    return np.where(from_level * from_course > 0, np.minimum(np.abs(from_level), np.abs(from_course)), 0.0)


def confirmed(wave: Floats, interval: float) -> Floats:
    """Return the least size of the wave over the confirmation time, which is at least two samples."""
    return rolling.moving_min(wave, rolling.samples_in(parameters.CONFIRMATION_S, interval) + 1)


def backstop_size(level: Floats, interval: float) -> Floats:
    """Return the backstop's measure of the wave. It too needs two samples, which are means of three if not coarse."""
    band = BACKSTOP
    if interval < parameters.COARSE_INTERVAL_S:
        band = band._replace(smoothing_s=max(band.smoothing_s, 3 * interval))
    return rolling.moving_min(wave_size(level, band, interval), 2)


@cache
def gains(interval: float) -> Floats:
    """Return what each band, and last the backstop, measures in a wave train of 1 m and of the typical period."""
    phase = 2 * np.pi * np.arange(0, 3 * TYPICAL_PERIOD_S, interval) / TYPICAL_PERIOD_S
    level = np.append(0.0, np.sin(phase))
    sizes = [confirmed(wave_size(level, band, interval), interval) for band in BANDS]
    # A band that cannot see this period at all still needs a gain to divide by.
    largest: Floats = np.max([*sizes, backstop_size(level, interval)], axis=1).clip(min=0.01)
    return largest
