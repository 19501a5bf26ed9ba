"""Which constituents a record can tell apart, and how the rest are tied to their neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from marigraph.tides.astronomy import Floats
from marigraph.tides.constituents import catalogue
from marigraph_core.errors import InputError

RAYLEIGH = 0.95  # of a beat between neighbours, so that a calendar year resolves the annual lines
MAIN = ("M2", "K1", "S2", "O1")

# The line that each weaker one follows when the record cannot separate them. Each stands before its followers.
NEIGHBOURS = {
    "S2": "M2", "O1": "K1", "N2": "M2", "P1": "K1", "K2": "S2", "Q1": "O1", "NU2": "N2", "J1": "K1", "NO1": "K1",
    "MU2": "N2", "L2": "M2", "T2": "S2", "2N2": "N2", "OO1": "K1", "RHO1": "Q1", "2Q1": "Q1", "SIG1": "Q1", "PI1": "P1",
    "PHI1": "K1",
}  # fmt: skip

# A constituent is fitted if this share of its wave is unlike all stronger ones together.
_DISTINCT, _DISTINCT_IF_NAMED = 0.25, 0.02
# How far real seas stray from an inferred constant, as a share of it: this much, and more for each cycle a day
# between it and the line that it follows.
_STRAY, _STRAY_PER_CYCLE = 0.1, 8.0
_RIGID = 1e3


@dataclass(frozen=True)
class Choice:
    names: Sequence[str]  # every constituent that has columns in the fit
    free: Sequence[str]
    inferred: Mapping[str, tuple[str, complex]]  # the free constituent that each follows, and their ratio
    trend: bool
    stiffness: Mapping[str, float] = field(default_factory=dict)  # of each tie, in readings; rigid if not given

    def inverse(self, sums: Floats) -> Floats:
        """Of the normal matrix with the ties in it, and zero for the unknowns that are left out."""
        normal = sums[:-1, :-1].copy()
        for name in self.inferred:
            slack = self.slack(name)
            normal += self.stiffness.get(name, _RIGID * sums[0, 0]) * slack.T @ slack
        used = [
            0,
            *[1] * self.trend,
            *(column for name in (*self.free, *self.inferred) for column in self.columns(name)),
        ]
        inverse = np.zeros_like(normal)
        inverse[np.ix_(used, used)] = np.linalg.inv(normal[np.ix_(used, used)] + 1e-9 * np.eye(len(used)))
        return inverse

    def estimate(self, sums: Floats) -> Floats:
        return self.inverse(sums) @ sums[:-1, -1]

    def slack(self, name: str) -> Floats:
        """The matrix that gives, from the unknowns, how far an inferred line is from where its tie would put it."""
        leader, ratio = self.inferred[name]
        slack = np.zeros((2, 2 * len(self.names) + 2))
        slack[:, self.columns(name)] = np.eye(2)
        slack[:, self.columns(leader)] = [[-ratio.real, -ratio.imag], [ratio.imag, -ratio.real]]
        return slack

    def columns(self, name: str) -> list[int]:
        first = 2 + 2 * self.names.index(name)
        return [first, first + 1]


def resolved(hours: float) -> list[str]:
    """Foreman's standard constituents that a record of this length separates, the most important first."""
    table = catalogue()

    def rank(name: str) -> tuple[bool, float]:
        # A compound tide is about as strong as the product of its parents, in water where it matters at all.
        strength = np.prod([(table[parent].equilibrium / 8) ** abs(count) for parent, count in table[name].parents])
        return name not in MAIN, -(table[name].equilibrium or float(strength))

    return sorted((name for name, line in table.items() if line.separation * hours >= RAYLEIGH), key=rank)


def unusual() -> list[str]:
    """The compound tides outside the standard set, the simplest first."""
    table = catalogue()
    names = [name for name, line in table.items() if not line.separation]
    return sorted(names, key=lambda name: sum(abs(count) for _, count in table[name].parents))


def distinct(sums: Floats, names: Sequence[str], wanted: Sequence[str], named: bool) -> list[str]:
    """Those of `wanted` that gaps and sampling leave apart. Losing a main or a `named` one is refused."""
    normal = sums[:-1, :-1] / sums[0, 0]
    left = normal - np.outer(normal[0], normal[0])  # what the mean and the kept constituents do not explain
    kept: list[str] = []
    for name in wanted:
        own = slice(first := 2 + 2 * names.index(name), first + 2)
        share = np.linalg.eigvalsh(left[own, own])[0] / (np.trace(normal[own, own]) / 2)
        enough_readings = 2 * len(kept) + 3 <= sums[0, 0] / (1 if named else 2)
        if enough_readings and share >= (_DISTINCT_IF_NAMED if named or name in MAIN[:2] else _DISTINCT):
            left -= left[:, own] @ np.linalg.solve(left[own, own], left[own])
            kept.append(name)
        elif named or name in MAIN[:2] or (name in MAIN and _rival(normal, names, kept, own) != NEIGHBOURS[name]):
            cure = f"leave {name} out of the constituents, or give" if named else "give"
            raise InputError(
                f"These times cannot tell {name} from {_rival(normal, names, kept, own)}, so the fit is "
                f"ill-conditioned: {cure} a longer record, read at least every 3 hours through day and night."
            )
    return kept


def trend_is_distinct(sums: Floats, names: Sequence[str], free: Sequence[str]) -> bool:
    """Not so in two short visits years apart, where a slow constituent can pass for it."""
    return bool(Choice(names, free, {}, trend=True).inverse(sums)[1, 1] * sums[1, 1] < 1 / _DISTINCT)


def _rival(normal: Floats, names: Sequence[str], kept: Sequence[str], own: slice) -> str:
    likeness = {name: np.linalg.norm(normal[own, 2 + 2 * names.index(name) :][:, :2]) for name in kept}
    likeness["the mean level"] = np.linalg.norm(normal[own, 0]) / np.sqrt(2)
    likeness["its own alias"] = np.ptp(np.linalg.eigvalsh(normal[own, own])) / 2
    return max(likeness, key=lambda name: float(likeness[name]))


def infer(free: Sequence[str], nearby: Mapping[str, complex]) -> dict[str, tuple[str, complex]]:
    """Tie unresolved lines to their neighbours, as at a `nearby` station or else as in the equilibrium tide."""
    table = catalogue()
    inferred: dict[str, tuple[str, complex]] = {}
    for name, neighbour in NEIGHBOURS.items():
        if name not in free and (neighbour in free or neighbour in inferred):
            leader, ratio = inferred.get(neighbour, (neighbour, 1))
            if nearby.get(name) and nearby.get(neighbour):
                inferred[name] = leader, ratio * nearby[name] / nearby[neighbour]
            elif not nearby:  # a line that the nearby station lacks is too weak to matter
                inferred[name] = leader, complex(ratio * table[name].equilibrium / table[neighbour].equilibrium)
    return inferred


def loosened(choice: Choice, sums: Floats, noise: Floats, frequencies: Floats) -> Choice:
    """Let each tie give as far as seas differ, against the `noise` beside it, and further if the record insists."""
    for _ in range(8):
        unknowns, stiffness = choice.estimate(sums), {}
        for name, (leader, ratio) in choice.inferred.items():
            own, other = choice.names.index(name), choice.names.index(leader)
            share = _STRAY + _STRAY_PER_CYCLE * 24 * abs(frequencies[own] - frequencies[other])
            stray = share * abs(ratio) * np.hypot(*unknowns[choice.columns(leader)])
            # This makes the prior Student's distribution, whose tails allow for a line that is absent.
            variance = stray**2 + np.sum((choice.slack(name) @ unknowns) ** 2) / 4
            stiffness[name] = np.clip(noise[own] / max(variance, 1e-18), 1e-6 * sums[0, 0], _RIGID * sums[0, 0])
        choice = replace(choice, stiffness=stiffness)
    return choice
