"""The model behind the spike test: a principal component analysis (PCA) of short windows of the level.

A window holds the sample that is judged, some earlier ones, and three later ones. Windows of water lie near a few
principal components, which are learned again and again from the last few hundred trusted samples.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.samples import Floats, Indices

JUDGED = parameters.PCA_PAST_SAMPLES  # the place of the judged sample in its window
WINDOW = JUDGED + 1 + parameters.VERDICT_DELAY_SAMPLES
# How many earlier samples `fit` needs.
HISTORY = parameters.PCA_TRAINING_SAMPLES + parameters.PCA_REFIT_SAMPLES + 2 * WINDOW

# The prior covariance counts as this many windows.
_PRIOR_WINDOWS = 5
# The recent misfit is a mean over this many windows, and is at least this large.
_SCALE_WINDOWS = 20
_SMALLEST_SCALE = 0.1

# Multiplying a window by this matrix takes its mean out.
_CENTRING = np.eye(WINDOW) - 1 / WINDOW


def _prior_covariance() -> Floats:
    """Return the covariance of a sea with a centimetre each of noise, of wandering level and of wandering slope."""
    summing = np.tril(np.ones((WINDOW, WINDOW)))
    summing_twice = summing @ summing
    covariance = 0.01**2 * (np.eye(WINDOW) + summing @ summing.T + summing_twice @ summing_twice.T)
    return _CENTRING @ covariance @ _CENTRING


_PRIOR_COVARIANCE = _prior_covariance()


class WindowModels(NamedTuple):
    """One model for each sample that is to be judged."""

    covariance: Floats  # of a window of water
    scale: Floats  # the misfit of the last windows for each degree of freedom; it follows the sea faster


def fit(trusted: Floats, positions: Indices, first_sample: int) -> WindowModels:
    """Return the models that hold at these positions. Each uses only samples from before its position.

    Args:
        trusted: De-tided levels in metres, with NaN for those that are missing or in doubt.
        positions: Increasing indices into `trusted`, each with about HISTORY samples before it.
        first_sample: The serial number of `trusted[0]`. It puts the refits at the same samples whatever the chunks.
    """
    last_refits = positions - (positions + first_sample) % parameters.PCA_REFIT_SAMPLES
    is_new = np.diff(last_refits, prepend=-1) > 0
    refits = last_refits[is_new]
    model = np.cumsum(is_new) - 1
    seen = sliding_window_view(np.isfinite(trusted), WINDOW)
    usable = seen[:, 0] & seen[:, -1] & (seen.sum(axis=1) > WINDOW // 2)
    windows = sliding_window_view(rolling.interpolated(trusted), WINDOW) @ _CENTRING * usable[:, None]

    rows = refits[:, None] - WINDOW - np.arange(parameters.PCA_TRAINING_SAMPLES)
    training = windows[rows]
    scatter = training.transpose(0, 2, 1) @ training + _PRIOR_WINDOWS * _PRIOR_COVARIANCE
    count = usable[rows].sum(axis=1) + _PRIOR_WINDOWS
    variances, components = np.linalg.eigh(scatter / count[:, None, None])

    # As in probabilistic PCA, the minor components share one variance. The first one is the mean, and has none.
    minor = WINDOW - parameters.PCA_COMPONENTS
    variances[:, :minor] = variances[:, 1:minor].mean(axis=1, keepdims=True)
    variances += parameters.SENSOR_NOISE_M**2
    covariance = (components * variances[:, None, :]) @ components.transpose(0, 2, 1)

    whitening = components / np.sqrt(variances)[:, None, :]
    rows = positions[:, None] - WINDOW - np.arange(_SCALE_WINDOWS)
    misfit = ((windows[rows] @ whitening[model]) ** 2).sum(axis=(1, 2)) / (WINDOW - 1)
    scale = (misfit + 1) / (usable[rows].sum(axis=1) + 1)
    return WindowModels(covariance[model], np.maximum(scale, _SMALLEST_SCALE))
