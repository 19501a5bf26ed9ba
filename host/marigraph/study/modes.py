"""VMD, SVMD and MVMD: a series as a few narrow-band modes and a remainder."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from marigraph.study import gains
from marigraph.study.arrays import Floats, checked_array
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Stop = Literal["power", "noise", "reconstruction", "bic"]

MAX_MODES = 64
MIN_SAMPLES = 8
# The noise rule counts as noise whatever this Savitzky-Golay filter removes.
NOISE_POINTS = 25
NOISE_ORDER = 8


@dataclass(frozen=True)
class Modes:
    """`modes.sum(axis=0) + remainder` is the input, sample for sample. The mean is in the remainder."""

    modes: Floats  # (mode, sample), or (mode, sample, channel); the slowest first
    centres: Floats  # cycles per sample
    remainder: Floats
    like: Any = None  # the input, for its labels

    def to_frame(self) -> "pd.DataFrame":
        """Columns mode_1, mode_2, ... and remainder; with several channels, each after its channel's name."""
        import pandas as pd

        names = [*(f"mode_{number + 1}" for number in range(len(self.modes))), "remainder"]
        like = pd.DataFrame(self.like, copy=False)
        columns = np.empty((*self.remainder.shape[1:], len(names), len(self.remainder)))  # as pandas keeps them
        columns[..., :-1, :] = np.moveaxis(self.modes, (0, 1), (-2, -1))
        columns[..., -1, :] = self.remainder.T
        if self.remainder.ndim == 2:
            names = [f"{channel}_{name}" for channel in like.columns for name in names]
        return pd.DataFrame(columns.reshape(len(names), -1).T, like.index, names, copy=False)


@dataclass(frozen=True)
class Decomposer:
    """A method with its settings. It serves a whole series and each causal window alike."""

    successive: bool
    modes: int
    alpha: float
    tau: float = 0.0
    tol: float = 1e-7
    sweeps: int = 500
    stop: Stop = "power"

    def __post_init__(self) -> None:
        if not 1 <= self.modes <= MAX_MODES:
            raise InputError(f"The number of modes should be from 1 to {MAX_MODES}.")
        if not 20 <= self.alpha <= 1e9:
            raise InputError("`alpha` should be from 20 to 1e9; 2000 is usual for VMD, and 20000 for SVMD.")
        if not 0 <= self.tau <= 2:
            raise InputError("`tau` should be from 0 to 2; 0 is usual for noisy data.")
        if self.stop not in gains.STOP_RULES:
            raise InputError(f"`stop` should be one of {', '.join(gains.STOP_RULES)}.")

    def gains(self, power: Floats, noise: float) -> tuple[Floats, Floats]:
        """Return each mode's gain by frequency, and its centre, for a power spectrum."""
        shared = power, int(self.modes), float(self.alpha), float(self.tau), float(self.tol)
        if self.successive:
            return gains.svmd_gains(*shared, gains.STOP_RULES.index(self.stop), noise)
        return gains.vmd_gains(*shared, self.sweeps)

    def spectra(self, series: Floats) -> tuple[Floats, Floats, Floats]:
        """For series shaped (..., channel, sample): their DCTs, and the power by bin and noise of all channels."""
        centred = series - series.mean(axis=-1, keepdims=True)
        spectra = fft.dct(centred)
        noise = np.zeros(series.shape[:-2])
        if self.successive and self.stop == "noise":
            from scipy.signal import savgol_filter

            if series.shape[-1] < NOISE_POINTS:
                raise InputError(f"The noise rule needs {NOISE_POINTS} samples: choose another rule.")
            noise = (fft.dct(centred - savgol_filter(centred, NOISE_POINTS, NOISE_ORDER)) ** 2).sum(axis=(-2, -1))
        return spectra, np.einsum("...cn,...cn->...n", spectra, spectra), noise

    def split(self, series: ArrayLike, standardise: bool = False) -> Modes:
        """Decompose a series, or a table of (sample, channel)."""
        values = checked_array(series, at_least=MIN_SAMPLES, dimensions=(1, 2))
        channels = np.ascontiguousarray(values.reshape(len(values), -1).T)
        std = channels.std(axis=1, keepdims=True) if standardise else np.ones((len(channels), 1))
        std[std == 0] = 1
        spectra, power, noise = self.spectra(channels / std)
        found, centres = self.gains(power, float(noise))
        if not np.isfinite(found).all():
            raise InputError("The decomposition did not converge: lower `tau`.")
        order = np.argsort(centres)
        parts = fft.idct(found[order, None] * (spectra * std), overwrite_x=True)
        modes = parts.swapaxes(1, 2).reshape(len(order), *values.shape)
        return Modes(modes, centres[order], values - modes.sum(axis=0), series)


def vmd(
    series: ArrayLike, modes: int = 5, *, alpha: float = 2000, tau: float = 0, tol: float = 1e-7, sweeps: int = 500
) -> Modes:
    """Variational mode decomposition.

    Args:
        series: Evenly spaced values.
        modes: The number of modes.
        alpha: The penalty on bandwidth. A larger value makes narrower modes.
        tau: The step of the dual ascent. Above 0, it forces the modes to add up to the series.
        tol: The relative change at which the iterations stop.
        sweeps: The largest number of iterations.

    Raises:
        InputError: If values are missing, there are under 8, or a setting is out of range.
    """
    checked_array(series)
    return Decomposer(False, modes, alpha, tau, tol, sweeps).split(series)


def svmd(
    series: ArrayLike,
    modes: int = 30,
    *,
    alpha: float = 20000,
    tau: float = 0,
    tol: float = 1e-6,
    stop: Stop = "power",
) -> Modes:
    """Successive VMD, which extracts one mode at a time.

    Args:
        series: Evenly spaced values.
        modes: The largest number of modes.
        alpha: The penalty on bandwidth. A larger value makes narrower modes.
        tau: The step of the dual ascent. Above 0, it forces the modes to add up to the series.
        tol: The relative change at which the iterations stop.
        stop: The rule that decides when there are enough modes.

    Raises:
        InputError: If values are missing, there are under 8, or a setting is out of range.
    """
    checked_array(series)
    return Decomposer(True, modes, alpha, tau, tol, stop=stop).split(series)


def mvmd(
    table: ArrayLike,
    modes: int = 5,
    *,
    alpha: float = 2000,
    tau: float = 0,
    tol: float = 1e-7,
    sweeps: int = 500,
    standardise: bool = True,
) -> Modes:
    """Multivariate VMD of (sample, channel). All channels share each mode's centre frequency.

    The settings are those of `vmd`. Without `standardise`, the channel with the largest numbers decides the centres.
    The modes are always in their channel's unit.
    """
    return Decomposer(False, modes, alpha, tau, tol, sweeps).split(table, standardise)
