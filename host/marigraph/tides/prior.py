"""A Gaussian prior for the harmonic fitter: which waves a tide holds, how large they are, and how alike.

The ocean responds to neighbouring frequencies in nearly the same way (its admittance is smooth). So three days,
which cannot tell M2 from S2, still say much about both, and no wave need be left out for being too close to another.
"""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from marigraph.tides.arrays import Booleans, Complexes, Floats, Integers
from marigraph.tides.astronomy import Waves
from marigraph.tides.constituents import Convention, catalogue
from marigraph.tides.normal_equations import FIRST_WAVE, MEAN, Estimate, solve
from marigraph.tides.tide import Tide
from marigraph.tides.times import DAY_US
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR

MAJOR = (
    "SA SSA MM MSF MF 2Q1 SIG1 Q1 RHO1 O1 NO1 PI1 P1 S1 K1 PHI1 J1 OO1 EPS2 2N2 MU2 N2 NU2 M2 LDA2 L2 T2 S2 K2 "
    "MSN2 ETA2 2SM2 MO3 M3 SO3 MK3 SK3 MN4 M4 SN4 MS4 MK4 S4 2MK5 2MN6 M6 MSN6 2MS6 2MK6 2SM6 M8 3MS8"
).split()

# The constituents that get sidebands, and the frequencies of those in cycles per hour.
_SEASONALLY_MODULATED = "Q1 O1 P1 S1 K1 MU2 N2 M2 L2 S2 K2 MO3 M3 MK3 SK3 M4 MS4 S4".split()
_POORLY_DESCRIBED_BY_NODAL_FACTORS = "MF 2Q1 NO1 J1 2N2".split()
_LUNAR_OVERTIDES = "O1 M2 M3 M4 2MK5 M6 3MK7 M8 M10".split()
_ANNUAL = 1 / HOURS_PER_YEAR
_PERIGEE = _ANNUAL / 8.85
_NODE = _ANNUAL / 18.61
_ANOMALISTIC_MONTH = 1 / 661.309
_SPRING_NEAP = 1 / 354.367
_S2 = 1 / 12

# The waves of one group share a scale, in metres for a unit of forcing, which the record then corrects.
# Groups 0 to 6 are the species, with higher ones in group 5. The sidebands make a group of their own.
_LONG_PERIOD = 0
_SIDEBANDS = 7
_OPEN_SEA_SCALES = np.array([1.0, 0.35, 0.6, 0.012, 0.012, 0.003, 0.004, 0.0007])
_MOST_SCALES = 100 * _OPEN_SEA_SCALES
_SCALE_SHARES_LEFT_BY_PUBLISHED_CONSTANTS = np.array([0.4, 0.04, 0.04, 0.4, 0.4, 0.4, 0.4, 1])
# A tide that moves faster than the open sea's has been amplified by its coast, which also makes compound tides.
_OPEN_SEA_SPEED_M_PER_H = 0.25  # the median, for an amplitude of 0.7 m
_MOST_AMPLIFICATION = 10
_SCALE_POWERS_OF_AMPLIFICATION = np.array([1, 0, 0, 1, 1.5, 1.5, 1.5, 0])

_LONG_PERIOD_AMPLITUDES_M = {"SA": 0.04, "SSA": 0.02}
_OTHER_LONG_PERIOD_AMPLITUDE_M = 0.008
_AGE_OF_TIDE_H = 20.0  # by which spring tides follow the Moon
_AGE_OF_TIDE_SIGMA_H = 40.0  # between coasts
# The part of a constituent that its neighbours do not predict, as a share of its expected size.
_INDEPENDENT_SHARES = {"MU2": 0.4, "2N2": 0.2, "L2": 0.4, "LDA2": 0.4, "EPS2": 0.4, "S1": 3.0, "T2": 0.3, "M3": 20.0}
_USUAL_INDEPENDENT_SHARE = 0.06
_COMPOUND_INDEPENDENT_SHARE = 0.5
_EVIDENCE_ITERATIONS = 2


class Sideband(NamedTuple):
    """A wave that has a constituent's nodal factor, at an offset from its frequency in cycles per hour."""

    carrier: str
    offset: float

    @classmethod
    def at(cls, frequency: float) -> Self:
        """Return a plain wave of this frequency. Its carrier is S2, which has almost no nodal factor."""
        return cls("S2", frequency - _S2)


@dataclass(frozen=True)
class PublishedConstants:
    """Constants from elsewhere, as arrays that can be saved."""

    names: NDArray[np.str_]
    constants: Complexes
    convention: Convention

    @classmethod
    def from_tide(cls, tide: Tide) -> Self:
        """Take the constants of a fitted or a published tide."""
        return cls(np.array(list(tide.constants)), np.array(list(tide.constants.values())), tide.convention)

    def for_waves(self, waves: Waves, time_us: int) -> Complexes:
        """Return the constants of `waves` that give the same tide at about this time, whatever the convention."""
        theirs = Waves(waves.latitude, self.names.tolist(), self.convention)
        day = np.array([time_us // DAY_US])
        values = theirs.at_midnight(day)[0] * self.constants
        distances = np.abs(np.subtract.outer(theirs.frequencies, waves.frequencies))
        has_match = distances.min(axis=1) < _ANNUAL / 5
        totals = np.zeros(len(waves), complex)
        np.add.at(totals, distances.argmin(axis=1)[has_match], values[has_match])
        return np.asarray(totals / waves.at_midnight(day)[0])


@dataclass(frozen=True)
class TidePrior:
    """The prior distribution of the constants of some waves."""

    waves: Waves
    groups: Integers
    unit_precision: Floats  # of the constituents' unknowns, at a scale of 1; sidebands have the identity
    is_independent: Booleans  # the waves that say nothing about their neighbours
    expected_scales: Floats  # for each group
    scales: Floats  # as the record has corrected them so far

    @classmethod
    def create(cls, latitude: float, amplification: float, all_constituents: bool, has_published: bool) -> Self:
        """Make the prior of the major constituents, or of all.

        Args:
            latitude: Degrees north.
            amplification: From `coastal_amplification`.
            all_constituents: Whether to include the minor ones.
            has_published: Whether published constants will be the prior's mean, so that less is unknown.
        """
        waves = Waves(latitude, None if all_constituents else MAJOR)
        groups = np.where(waves.species > 6, 5, waves.species).astype(int)
        is_compound = waves.equilibrium == 0
        is_independent = (groups == _LONG_PERIOD) | (is_compound & ~np.isin(waves.names, MAJOR))

        # The correlation is the Fourier transform of the distribution of the tide's age.
        separation = 2 * np.pi * np.subtract.outer(waves.frequencies, waves.frequencies)
        decay = np.abs(separation) * _AGE_OF_TIDE_SIGMA_H
        correlation = (1 + decay) * np.exp(-decay - 1j * separation * _AGE_OF_TIDE_H)
        correlation *= np.outer(~is_independent, ~is_independent) & np.equal.outer(groups, groups)
        shares = np.array([_INDEPENDENT_SHARES.get(name, _USUAL_INDEPENDENT_SHARE) for name in waves.names])
        shares[is_compound] = _COMPOUND_INDEPENDENT_SHARE
        shares[groups <= 2] *= np.sqrt(amplification)
        shares[is_independent] = 1
        forcing = np.array([_forcing(name) for name in waves.names])
        precision = 2 * np.linalg.inv(correlation + np.diag(shares**2)) / np.outer(forcing, forcing)

        scales = _OPEN_SEA_SCALES * amplification**_SCALE_POWERS_OF_AMPLIFICATION
        if has_published:
            scales *= _SCALE_SHARES_LEFT_BY_PUBLISHED_CONSTANTS
        return cls(waves, groups, _as_real_matrix(precision), is_independent, scales, scales)

    def with_sidebands(self, sidebands: tuple[Sideband, ...]) -> Self:
        """Return the prior with more small, independent waves."""
        names = [*self.waves.names, *(each.carrier for each in sidebands)]
        offsets = [*self.waves.offsets, *(each.offset for each in sidebands)]
        return replace(
            self,
            waves=Waves(self.waves.latitude, names, offsets=offsets),
            groups=np.pad(self.groups, (0, len(sidebands)), constant_values=_SIDEBANDS),
            is_independent=np.pad(self.is_independent, (0, len(sidebands)), constant_values=True),
        )

    def posterior(self, normal: Floats, mean_constants: Complexes | None = None) -> tuple[Estimate, Floats]:
        """Solve a normal matrix of whitened levels, and correct the groups' scales by MacKay's evidence rule.

        Args:
            normal: From a `HarmonicFitter` of `waves`.
            mean_constants: The prior's mean. It is zero by default.

        Returns:
            The estimate, and the corrected scales.
        """
        size = len(normal) - 1
        of_waves = slice(FIRST_WAVE, None)
        used = np.r_[MEAN, FIRST_WAVE:size]
        prior_mean = np.zeros(size)
        if mean_constants is not None:
            prior_mean[of_waves] = mean_constants.conj().view(float)
        groups = self.groups.repeat(2)
        has_own_scale = self.is_independent & (self.groups != _LONG_PERIOD)
        scales = self.scales
        own_scales = np.ones(len(self.groups))

        precision = self._precision(scales[self.groups])
        estimate = solve(normal, used, precision, prior_mean)
        for _ in range(_EVIDENCE_ITERATIONS):
            departure = estimate.unknowns - prior_mean
            energy = (departure * (precision @ departure))[of_waves]
            undetermined = np.einsum("ij,ij->i", precision, estimate.covariance)[of_waves]
            variances = (scales[self.groups] * own_scales) ** 2 * (energy + undetermined).reshape(-1, 2).sum(axis=1)

            group_energy = np.bincount(groups, energy, len(scales))
            determined_count = np.bincount(groups, 1 - undetermined, len(scales))
            scales = np.sqrt((scales**2 * group_energy + self.expected_scales**2) / (determined_count + 1))
            scales = scales.clip(max=_MOST_SCALES)
            scales[_LONG_PERIOD] = self.expected_scales[_LONG_PERIOD]  # The weather would pass for long-period tides.
            # A few of the independent waves are large and most are absent, so each also has a scale of its own.
            relative_variances = (variances / scales[self.groups] ** 2)[has_own_scale]
            own_scales[has_own_scale] = np.sqrt((relative_variances + 0.5) / 2.5)
            precision = self._precision(scales[self.groups] * own_scales)
            estimate = solve(normal, used, precision, prior_mean)
        return estimate, scales

    def _precision(self, scale_of_wave: Floats) -> Floats:
        """Return the precision of all unknowns. The mean and the trend have none."""
        scales = scale_of_wave.repeat(2)
        precision = np.diag(np.r_[np.zeros(FIRST_WAVE), 2 / scales**2])
        count = len(self.unit_precision)
        constituents = slice(FIRST_WAVE, FIRST_WAVE + count)
        precision[constituents, constituents] = self.unit_precision / np.outer(scales[:count], scales[:count])
        return precision


def coastal_amplification(hourly_levels: Floats) -> float:
    """Return how many times faster than the open sea's these levels move, and at least 1."""
    speed_m_per_h = np.nanmedian(np.abs(np.diff(hourly_levels)))
    return float(np.clip(speed_m_per_h / _OPEN_SEA_SPEED_M_PER_H, 1, _MOST_AMPLIFICATION))


@cache
def standard_sidebands() -> tuple[Sideband, ...]:
    """Return waves for a tide that changes with the seasons and the Moon's slow cycles, and for its rarer compounds."""
    wanted = [Sideband(name, k * _ANNUAL) for name, k in product(_SEASONALLY_MODULATED, (-3, -2, -1, 1, 2, 3))]
    wanted += [Sideband("SA", k * _ANNUAL) for k in (2, 3)]
    slowly_modulated = _SEASONALLY_MODULATED + _POORLY_DESCRIBED_BY_NODAL_FACTORS
    wanted += [Sideband(name, k * slow) for name, k, slow in product(slowly_modulated, (-1, 1), (_PERIGEE, _NODE))]
    # The atmosphere's daily tide drives overtones that change with the seasons. They are small, but sharp.
    for cycles_per_day, k in product(range(4, 12), range(-4, 5)):
        wanted.append(Sideband.at(cycles_per_day / HOURS_PER_DAY + k * _ANNUAL))
    for name, months, fortnights in product(_LUNAR_OVERTIDES, range(-2, 3), range(-3, 4)):
        if abs(months) + abs(fortnights) <= 3:
            wanted.append(Sideband(name, months * _ANOMALISTIC_MONTH + fortnights * _SPRING_NEAP))

    constituents = Waves(0)
    frequency_of = dict(zip(constituents.names, constituents.frequencies, strict=True))
    taken = constituents.frequencies
    kept = []
    for sideband in wanted:
        frequency = frequency_of[sideband.carrier] + sideband.offset
        if np.abs(taken - frequency).min() > _NODE / 2:
            taken = np.append(taken, frequency)
            kept.append(sideband)
    return tuple(kept)


@lru_cache(256)
def _forcing(name: str) -> float:
    """Return a constituent's expected size, in units of its group's scale."""
    table = catalogue()
    constituent = table[name]
    species = constituent.doodson[0]
    if species == 0:
        return _LONG_PERIOD_AMPLITUDES_M.get(name, _OTHER_LONG_PERIOD_AMPLITUDE_M)
    if not constituent.parents:
        return max(constituent.equilibrium, 0.002)
    # Shallow water multiplies the parents. Among the forced diurnal and semidiurnal waves, that product is small.
    m2 = table["M2"].equilibrium
    size = np.prod([(table[parent].equilibrium / m2) ** abs(power) for parent, power in constituent.parents])
    return max(float(size), 0.1) * (0.008 if species < 3 else 1)


def _as_real_matrix(hermitian: Complexes) -> Floats:
    """Return the same quadratic form in the unknowns, which are each constant's real part and less its imaginary."""
    return np.asarray(np.kron(hermitian.real, np.eye(2)) + np.kron(hermitian.imag, [[0, 1], [-1, 0]]))
