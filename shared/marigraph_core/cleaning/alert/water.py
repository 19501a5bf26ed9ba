"""What the alert measures in the trusted levels. Nothing here decides anything."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.history import History
from marigraph_core.cleaning.parameters import Band
from marigraph_core.cleaning.samples import Floats, Mask
from marigraph_core.cleaning.tide import ExpectedTide


class Movement(NamedTuple):
    seen: Mask
    departure: Floats
    hourly_range: Floats
    bands: Floats
    confirmed: Floats
    band_noise: Floats
    band_seen: Mask
    backstop: Floats
    backstop_noise: Floats
    lag: Floats
    tide_move: Floats


@dataclass
class Water:
    interval: float
    times: History = field(default_factory=History)
    levels: History = field(default_factory=History)
    scatters: History = field(default_factory=History)
    lags: History = field(default_factory=History)

    def measure(self, time: Floats, trusted: Floats, tide: ExpectedTide, lag, scatter) -> Movement:
        n = self._samples
        keep = n(parameters.BASELINE_S + 40 * 60 + parameters.LONGEST_BRIDGE_S) + 12
        time = self.times.extend(time, keep, time[0])
        trusted = self.levels.extend(trusted, keep)
        seen = np.isfinite(trusted)
        height = tide.height(time)
        lag = self.lags.extend(np.abs(lag), keep, 0.0)
        level, detided, bridged = self._bridge(time, trusted, height)
        new = slice(keep, None)

        minute = n(60)
        smooth = rolling.moving_mean(detided, minute)
        fourth = np.abs(rolling.difference(smooth, minute, order=4))
        noise = rolling.moving_max(fourth, max(n(parameters.NOISE_WINDOW_S), 4)) / 70**0.5 / 1.7
        noise = np.maximum(
            noise,
            rolling.moving_max(
                self.scatters.extend(scatter, keep, 0.0) / minute**0.5, max(n(parameters.NOISE_WINDOW_S), 4)
            ),
        )
        if self.interval >= parameters.COARSE_INTERVAL_S:
            noise = noise * 0
        bands = np.array([self._both(detided, band) for band in parameters.BANDS])
        confirm = n(parameters.CONFIRM_S) + 1
        confirmed = np.array([-rolling.moving_max(-np.abs(band), confirm)[new] for band in bands])
        band_noise = np.array([noise[new] / (n(band.smoothing_s) / minute) ** 0.5 for band in parameters.BANDS])
        band_seen = np.array(
            [
                rolling.moving_mean(bridged, n(band.lead_s) + max(2, n(band.reference_s)))[new] >= parameters.SEEN_SHARE
                for band in parameters.BANDS
            ]
        )
        stop = parameters.BACKSTOP_BAND
        backstop = -rolling.moving_max(-self._both(level, stop), n(15) + 1)
        baseline = rolling.lagged(rolling.moving_mean(detided, n(parameters.BASELINE_S)), n(300))
        return Movement(
            seen[new],
            np.where(seen, rolling.moving_mean(detided, n(15)) - baseline, np.nan)[new],
            rolling.moving_range(rolling.moving_mean(detided, n(parameters.RANGE_SMOOTH)), n(parameters.RANGE_S))[new],
            np.abs(bands[:, new]),
            confirmed,
            band_noise,
            band_seen & seen[new],
            backstop[new],
            noise[new],
            np.array([rolling.moving_max(lag, n(b.lead_s + b.reference_s))[new] for b in parameters.BANDS]),
            np.array([np.abs(rolling.difference(height, n(b.lead_s)))[new] for b in parameters.BANDS]),
        )

    def _samples(self, seconds: float) -> int:
        return rolling.samples_in(seconds, self.interval)

    def _bridge(self, time: Floats, trusted: Floats, tide: Floats):
        known = np.flatnonzero(np.isfinite(trusted))
        if not len(known):
            return np.zeros(len(time)), np.zeros(len(time)), np.zeros(len(time))
        short = np.diff(time[known]) <= max(parameters.LONGEST_BRIDGE_S, 4.5 * self.interval)
        series = []
        for values in (trusted[known], trusted[known] - tide[known]):
            joined = np.cumsum(np.concatenate([[0.0], np.diff(values) * short]))
            series.append(np.interp(np.arange(len(time)), known, joined))
        bridged = np.zeros(len(time))
        bridged[known[0] + 1 : known[-1] + 1] = np.repeat(short, np.diff(known))
        return *series, bridged

    def _both(self, level, band):
        a, c = self._band(level, band, 0.0), self._band(level, band, 1.0)
        return np.where(a * c > 0, np.minimum(abs(a), abs(c)), 0)

    def _band(self, level: Floats, band: Band, slope_share: float) -> Floats:
        smoothing, lead, reference = (self._samples(seconds) for seconds in band)
        reference = max(reference, 2)
        lead = max(lead, smoothing)
        recent = rolling.lagged(rolling.moving_mean(level, reference), lead)
        slope = rolling.difference(recent, reference) / reference
        expected = recent + slope_share * slope * (lead + (reference - smoothing) / 2)
        return rolling.moving_mean(level, smoothing) - expected
