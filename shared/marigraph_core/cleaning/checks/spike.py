"""The spike test: a sample is a spike if its window fits the principal components far better without it.

The misfit of a window z is z'Qz, where Q is the inverse of the model's covariance. If the samples in a set S may take
any value, their best offsets are o = inverse(Q_SS) (Qz)_S, and the misfit falls by o'(Qz)_S. The test tries every set
of the judged sample and the three later ones, and keeps the set with the best penalised likelihood.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.checks import pca
from marigraph_core.cleaning.checks.pca import JUDGED, WINDOW, WindowModels
from marigraph_core.cleaning.history import History
from marigraph_core.cleaning.samples import Floats, Indices, Mask

_DELAY = parameters.VERDICT_DELAY_SAMPLES
_OPEN = WINDOW - JUDGED  # the judged sample and the later ones

# A variance so large that a sample, or the window's mean, may take any value at no cost.
_FREE_VARIANCE_M2 = 1e4

# Each row is one hypothesis, which says which of the open samples are spikes. The first row has none.
_HYPOTHESES = np.array(list(product([False, True], repeat=_OPEN)))
_SIZES = _HYPOTHESES.sum(axis=1)
_RUNS = (np.diff(_HYPOTHESES.astype(int), axis=1, prepend=0) > 0).sum(axis=1)
_PENALTIES = parameters.SPIKE_PENALTY + parameters.SAMPLE_PENALTY * _SIZES + parameters.RUN_PENALTY * (_RUNS - 1)
_PENALTIES[0] = 0


@dataclass
class SpikeTest:
    """Finds spikes of up to three samples."""

    interval: float
    count: int = 0  # how many samples it has had
    levels: History = field(default_factory=History)
    trusted_levels: History = field(default_factory=History)
    outliers: History = field(default_factory=History)

    def check(self, level: Floats, trusted: Floats) -> Mask:
        """Return for each sample whether the one VERDICT_DELAY_SAMPLES before it is a spike.

        Args:
            level: The de-tided levels to judge, in metres, with NaN for those that are missing.
            trusted: The same, with NaN also for those that the model must not learn from.
        """
        first_sample = self.count - pca.HISTORY
        self.count += len(level)
        outlier = self.outliers.extend(np.zeros(len(level)), pca.HISTORY, 0.0)
        level = self.levels.extend(level, pca.HISTORY)
        trusted = self.trusted_levels.extend(trusted, pca.HISTORY)
        due = slice(pca.HISTORY - _DELAY, len(level) - _DELAY)

        offset = np.zeros(len(level))
        candidates = _candidates(level, trusted, due)
        if len(candidates):
            models = pca.fit(trusted, candidates, first_sample)
            # Where faults are dense, every window holds some. So one that the step test withheld is left out too.
            is_withheld = np.isnan(trusted)
            is_lone = is_withheld & ~np.append(True, is_withheld[:-1])
            is_lone &= self.interval < parameters.COARSE_INTERVAL_S
            # A verdict depends on the verdicts before it. So all candidates are judged at once, and those that
            # follow a changed verdict are judged again. That gives the same result as judging them in order.
            again = np.arange(len(candidates))
            while len(again):
                positions = candidates[again]
                chosen = WindowModels(models.covariance[again], models.scale[again])
                offset[positions] = self._offsets(level, (outlier > 0) | is_lone, positions, chosen)
                changed = np.zeros(len(level))
                changed[positions] = (offset[positions] != 0) != outlier[positions]
                outlier[positions] = offset[positions] != 0
                again = np.flatnonzero(rolling.moving_max(changed, JUDGED)[candidates - 1])
        self.outliers.revise(outlier)
        return np.abs(offset[due]) > parameters.SMALLEST_SPIKE_M

    def _offsets(self, level: Floats, outlier: Mask, positions: Indices, models: WindowModels) -> Floats:
        """Return how far the sample at each position is from the sea if it is an outlier, and zero if it is not."""
        places = positions[:, None] + np.arange(-JUDGED, _OPEN)
        absent = np.isnan(level[places])
        absent[:, :JUDGED] |= outlier[places[:, :JUDGED]]
        window = np.where(absent, 0.0, level[places] - level[positions, None])
        precision = np.linalg.inv(models.covariance + _FREE_VARIANCE_M2 * (1 + absent[:, None, :] * np.eye(WINDOW)))
        gradient = np.einsum("nij,nj->ni", precision, window)
        misfit = np.einsum("ni,ni->n", gradient, window)

        # The rows of an identity matrix stand in for the samples outside a set, so that all systems have one size.
        in_set = _HYPOTHESES[:, :, None] & _HYPOTHESES[:, None, :]
        systems = np.where(in_set, precision[:, None, JUDGED:, JUDGED:], np.eye(_OPEN))
        targets = gradient[:, None, JUDGED:] * _HYPOTHESES
        offsets = np.linalg.solve(systems, targets[..., None])[..., 0]
        remaining = np.maximum(misfit[:, None] - (offsets * targets).sum(axis=2), 0)

        # This is Student's likelihood, in which the size of the sea is known only roughly.
        present = WINDOW - absent.sum(axis=1, keepdims=True)
        weight = parameters.SCALE_WEIGHT_SAMPLES
        cost = (weight - 1 + present) * np.log(weight * models.scale[:, None] + remaining)
        cost += _PENALTIES * (parameters.COARSE_PENALTY_RATIO if self.interval >= parameters.COARSE_INTERVAL_S else 1)
        cost[:, 1:][present - _SIZES[1:] < 2] = np.inf
        best = cost.argmin(axis=1)

        # If no later sample is with the sea, it is the sea that has changed.
        left_out = _HYPOTHESES[best]
        is_confirmed = (~left_out & ~absent[:, JUDGED:]).any(axis=1)
        offset = np.where(left_out[:, 0] & is_confirmed, offsets[np.arange(len(best)), best, 0], 0.0)

        is_kept = ~absent & ~np.pad(left_out, ((0, 0), (JUDGED, 0)))
        return np.where(_is_crest(level[places], offset) | _is_on_a_front(window, is_kept), 0.0, offset)


def _is_crest(windows: Floats, offset: Floats) -> Mask:
    """The components know nothing of a wave that starts out of a calm sea. But its crest is smooth, unlike a spike."""
    roughness: Floats = np.abs(np.diff(windows[:, JUDGED - 2 :], n=4, axis=1)).max(axis=1)
    return roughness < parameters.CREST_ROUGHNESS_RATIO * np.abs(offset)


def _is_on_a_front(windows: Floats, is_kept: Mask) -> Mask:
    """A steep wave has kinks of its own. But a sample on its front lies between the samples on either side."""
    rows = np.arange(len(windows))
    before = windows[rows, JUDGED - 1 - is_kept[:, JUDGED - 1 :: -1].argmax(axis=1)]
    after = windows[rows, JUDGED + 1 + is_kept[:, JUDGED + 1 :].argmax(axis=1)]
    judged = windows[:, JUDGED]
    is_between: Mask = (judged - before) * (after - judged) > 0
    return is_between


def _candidates(level: Floats, trusted: Floats, due: slice) -> Indices:
    """Return the positions that are worth a search, which are those at or just after a sharp bend."""
    trusted_bend = np.abs(rolling.difference(trusted, order=2))
    is_known = np.isfinite(trusted_bend)
    total = rolling.moving_mean(np.where(is_known, trusted_bend, 0.0), parameters.JUMP_WINDOW_SAMPLES)
    share_known = rolling.moving_mean(is_known.astype(float), parameters.JUMP_WINDOW_SAMPLES)
    usual_bend = total / np.maximum(share_known, 1 / parameters.JUMP_WINDOW_SAMPLES)

    bend = np.abs(rolling.difference(rolling.held(level), order=2))
    # The first samples of a record have no bend, and are always searched.
    is_gentle = bend < np.maximum(parameters.SMALLEST_SPIKE_M, parameters.SPIKE_SCREEN_RATIO * usual_bend)
    is_gentle &= np.isfinite(rolling.moving_max(rolling.lagged(level, 2), WINDOW))
    near_a_bend = ~(is_gentle[due] & is_gentle[due.start + 1 : due.stop + 1])
    return np.arange(due.start, due.stop)[near_a_bend & np.isfinite(level[due])]
