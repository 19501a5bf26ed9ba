"""What is known of a tide before it is measured: which lines it holds, how large, and how alike.

The ocean answers neighbouring frequencies in nearly the same way. So three days, which cannot tell M2 from S2,
still say much about both, and no line need be left out for being too close to another.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from marigraph.forecast.harmonics import Lines
from marigraph.forecast.record import YEAR, Array, times_of
from marigraph.tides import Tide, Waves
from marigraph.tides.constituents import Convention, catalogue

MAIN = (
    "SA SSA MM MSF MF 2Q1 SIG1 Q1 RHO1 O1 NO1 PI1 P1 S1 K1 PHI1 J1 OO1 EPS2 2N2 MU2 N2 NU2 M2 LDA2 L2 T2 S2 K2 "
    "MSN2 ETA2 2SM2 MO3 M3 SO3 MK3 SK3 MN4 M4 SN4 MS4 MK4 S4 2MK5 2MN6 M6 MSN6 2MS6 2MK6 2SM6 M8 3MS8"
).split()
MODULATED = (
    "Q1",
    "O1",
    "P1",
    "S1",
    "K1",
    "MU2",
    "N2",
    "M2",
    "L2",
    "S2",
    "K2",
    "MO3",
    "M3",
    "MK3",
    "SK3",
    "M4",
    "MS4",
    "S4",
)
UNSTEADY = ("MF", "2Q1", "NO1", "J1", "2N2")  # with neighbours that the nodal factors do not describe well
LUNAR = ("O1", "M2", "M3", "M4", "2MK5", "M6", "3MK7", "M8", "M10")
PERIGEE, NODE = 1 / (8.85 * YEAR), 1 / (18.61 * YEAR)  # cycles an hour
MONTH, FORTNIGHT = 1 / 661.309, 1 / 354.367  # of the Moon's distance, and of its phases

SLOW = {"SA": 0.04, "SSA": 0.02}  # m; the other slow lines get SLOW_REST
SLOW_REST = 0.008
# A group's lines share one scale, which the record then corrects: metres for a unit of forcing.
SIDEBANDS = 7
SCALES = {0: 1.0, 1: 0.35, 2: 0.6, 3: 0.012, 4: 0.012, 5: 0.003, 6: 0.004, SIDEBANDS: 0.0007}
AGE, AGE_SPREAD = 20.0, 40.0  # hours by which spring tides follow the Moon, and its long-tailed spread between coasts
OWN = {"MU2": 0.4, "2N2": 0.2, "L2": 0.4, "LDA2": 0.4, "EPS2": 0.4, "S1": 3.0, "T2": 0.3, "M3": 20.0}
PUBLISHED_DOUBT = 0.04
# A tide that moves faster is a coast's own making. Its compounds, slow ones too, grow by these powers of the excess.
OPEN_SEA_SPEED = 0.25  # m an hour, as a median: an amplitude of 0.7 m
SHOALING = np.array([1, 0, 0, 1, 1.5, 1.5, 1.5, 0])


@dataclass(frozen=True)
class Published:
    """Constants from elsewhere, as arrays."""

    names: Array
    constants: Array
    convention: Convention

    @classmethod
    def of(cls, tide: Tide) -> Self:
        return cls(np.array(list(tide.constants)), np.array(list(tide.constants.values())), tide.convention)

    def on(self, lines: Lines, hour: float) -> Array:
        """The constants of `lines` that give the same waves at `hour`, whatever the convention."""
        waves, day = Waves(lines.latitude, self.names.tolist(), self.convention), np.array([hour // 24])
        theirs = waves.basis(times_of(24 * day))[0] * self.constants
        apart = np.abs(np.subtract.outer(waves.frequencies, lines.frequencies))
        matched = apart.min(axis=1) < 0.2 / YEAR
        total = np.zeros(len(lines.offsets), complex)
        np.add.at(total, apart.argmin(axis=1)[matched], theirs[matched])
        return np.asarray(total / lines.at_midnight(day)[0])


@dataclass(frozen=True)
class Prior:
    lines: Lines
    groups: Array
    covariance: Array  # complex, at a scale of 1 in each group
    loners: Array  # the lines that say nothing of their neighbours

    @classmethod
    def of(cls, latitude: float, minor: bool, sidebands: bool, excess: float) -> Self:
        names = list(catalogue()) if minor else MAIN
        waves = Waves(latitude, names)
        forcing = np.array([_forcing(name) for name in names])
        groups = np.where(waves.species > 6, 5, waves.species).astype(int)
        loners = (groups == 0) | ~np.isin(names, MAIN) & (waves.equilibrium == 0)
        apart = 2 * np.pi * np.subtract.outer(waves.frequencies, waves.frequencies)
        far = np.abs(apart) * AGE_SPREAD
        alike = (1 + far) * np.exp(-far - 1j * apart * AGE) * np.outer(~loners, ~loners)
        alike *= np.equal.outer(groups, groups)
        own = np.array([OWN.get(name, 0.06) for name in names])
        own = np.where(loners, 1, np.where(waves.equilibrium > 0, own, 0.5) * np.where(groups < 3, excess**0.5, 1))
        covariance = (alike + np.diag(own**2)) * np.outer(forcing, forcing)
        prior = cls(Lines(latitude, np.array(names), np.zeros(len(names))), groups, covariance, loners)
        return prior.plus(_sidebands(waves)) if sidebands else prior

    def plus(self, extra: list[tuple[str, float]]) -> Self:
        """With more small lines, each a carrier and an offset."""
        lines, more = self.lines, (0, len(extra))
        carriers, offsets = zip(*zip(lines.carriers, lines.offsets, strict=True), *extra, strict=True)
        return type(self)(
            Lines(lines.latitude, np.array(carriers), np.array(offsets)),
            np.pad(self.groups, more, constant_values=SIDEBANDS),
            np.pad(self.covariance, more) + np.diag(np.arange(len(offsets)) >= len(self.groups)),
            np.pad(self.loners, more, constant_values=True),
        )


def tide_excess(levels: Array) -> float:
    """How many times faster than the open sea's these hourly levels move; at least 1."""
    return float(np.clip(np.nanmedian(np.abs(np.diff(levels))) / OPEN_SEA_SPEED, 1, 10))


def expected_scales(published: bool, excess: float = 1) -> Array:
    scales: Array = np.array(list(SCALES.values())) * excess**SHOALING
    if published:
        scales[1:3] *= PUBLISHED_DOUBT
        scales[[0, 3, 4, 5, 6]] *= 0.4
    return scales


def _forcing(name: str) -> float:
    table = catalogue()
    line = table[name]
    if line.doodson[0] == 0:
        return SLOW.get(name, SLOW_REST)
    if not line.parents:
        return max(line.equilibrium, 0.002)
    # Shallow water multiplies its parents. Among the forced lines that product is a small one.
    size = np.prod([(table[parent].equilibrium / 0.908) ** abs(power) for parent, power in line.parents])
    return max(float(size), 0.1) * (0.008 if line.doodson[0] < 3 else 1)


def _sidebands(waves: Waves) -> list[tuple[str, float]]:
    """Lines for a tide that changes with the seasons and the Moon's slow cycles, and for its rarer compounds."""
    wanted = [(name, k / YEAR) for name, k in product(MODULATED, (-3, -2, -1, 1, 2, 3))]
    wanted += [(name, k / YEAR) for name, k in product(("SA",), (2, 3))]
    wanted += [(name, k * slow) for name, k, slow in product(MODULATED + UNSTEADY, (-1, 1), (PERIGEE, NODE))]
    # The air's daily tide drives overtones that swell and fade with the seasons. They are small, but sharp.
    wanted += [("S2", (per_day - 2) / 24 + k / YEAR) for per_day, k in product(range(4, 12), range(-4, 5))]
    steps = [(i, j) for i, j in product(range(-2, 3), range(-3, 4)) if abs(i) + abs(j) <= 3]
    wanted += [(name, i * MONTH + j * FORTNIGHT) for name, (i, j) in product(LUNAR, steps)]
    carrier = dict(zip(waves.names, waves.frequencies, strict=True))
    taken, kept = list(waves.frequencies), []
    for name, offset in wanted:
        if np.abs(np.array(taken) - carrier[name] - offset).min() > NODE / 2:
            taken.append(carrier[name] + offset)
            kept.append((name, offset))
    return kept
