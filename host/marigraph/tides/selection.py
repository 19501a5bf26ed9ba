"""Which constituents a record can tell apart, and how the rest are inferred from their neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from marigraph.tides.arrays import Floats
from marigraph.tides.constituents import catalogue
from marigraph.tides.normal_equations import FIRST_WAVE, MEAN, TREND, Estimate, solve
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_DAY

RAYLEIGH = 0.95  # of a beat between neighbours, so that a calendar year resolves the annual constituents
ESSENTIAL = ("M2", "K1")
MAIN = (*ESSENTIAL, "S2", "O1")

# The constituent from which each weaker one is inferred. Each reference stands before those that follow it.
REFERENCES = {
    "S2": "M2", "O1": "K1", "N2": "M2", "P1": "K1", "K2": "S2", "Q1": "O1", "NU2": "N2", "J1": "K1", "NO1": "K1",
    "MU2": "N2", "L2": "M2", "T2": "S2", "2N2": "N2", "OO1": "K1", "RHO1": "Q1", "2Q1": "Q1", "SIG1": "Q1", "PI1": "P1",
    "PHI1": "K1",
}  # fmt: skip

# A constituent is fitted if all stronger ones together leave this share of its variance unexplained.
_LEAST_INDEPENDENT_SHARE = 0.25
_LEAST_INDEPENDENT_SHARE_IF_REQUIRED = 0.02

# The relative error of an inferred constant in real seas: a base, and more for each cycle per day from its reference.
_INFERENCE_ERROR = 0.1
_INFERENCE_ERROR_PER_CPD = 8.0
_INFERENCE_ITERATIONS = 8
# The limits of an inference's weight, as a multiple of the whole record's.
_LEAST_RELATIVE_WEIGHT = 1e-6
_MOST_RELATIVE_WEIGHT = 1e3
_REGULARISATION = 1e-9


class Inference(NamedTuple):
    """An unresolved constituent's constant is expected to be `ratio` times that of `reference`."""

    reference: str
    ratio: complex


@dataclass(frozen=True)
class Selection:
    """The unknowns that a fit solves for. Its inferences are the fit's prior."""

    names: Sequence[str]  # every constituent that has columns in the normal matrix
    free: Sequence[str]
    has_trend: bool = False
    inferred: Mapping[str, Inference] = field(default_factory=dict)
    inference_weights: Mapping[str, float] = field(default_factory=dict)  # in readings; an absent one is exact

    def estimate(self, normal: Floats) -> Estimate:
        """Solve the normal equations for the selected unknowns."""
        precision = _REGULARISATION * np.eye(len(normal) - 1)
        for name in self.inferred:
            columns, departure = self.departure(name)
            weight = self.inference_weights.get(name, _MOST_RELATIVE_WEIGHT * normal[MEAN, MEAN])
            precision[np.ix_(columns, columns)] += weight * departure.T @ departure
        used = [MEAN, TREND] if self.has_trend else [MEAN]
        for name in (*self.free, *self.inferred):
            used += self.columns(name)
        return solve(normal, np.array(used), precision)

    def departure(self, name: str) -> tuple[list[int], Floats]:
        """Return four unknowns, and the matrix that turns them into an inferred constant less its expected value."""
        reference, ratio = self.inferred[name]
        matrix = np.array([[1, 0, -ratio.real, -ratio.imag], [0, 1, ratio.imag, -ratio.real]])
        return self.columns(name) + self.columns(reference), matrix

    def columns(self, name: str) -> list[int]:
        """Return the positions of a constituent's two unknowns."""
        first = FIRST_WAVE + 2 * self.names.index(name)
        return [first, first + 1]


def resolved_constituents(span_h: float) -> list[str]:
    """Return Foreman's standard constituents that Rayleigh's rule separates, the most important first."""
    table = catalogue()

    def rank(name: str) -> tuple[bool, float]:
        # A compound tide is about as strong as the product of its parents, in water where it matters at all.
        strength = np.prod([(table[parent].equilibrium / 8) ** abs(power) for parent, power in table[name].parents])
        return name not in MAIN, -(table[name].equilibrium or float(strength))

    return sorted((name for name in table if table[name].separation * span_h >= RAYLEIGH), key=rank)


def nonstandard_compounds() -> list[str]:
    """Return the compound tides outside the standard set, the simplest first."""
    table = catalogue()
    names = [name for name in table if not table[name].separation]
    return sorted(names, key=lambda name: sum(abs(power) for _, power in table[name].parents))


def select(normal: Floats, names: Sequence[str], wanted: Sequence[str], all_required: bool) -> Selection:
    """Keep those of `wanted` that the record's gaps and sampling leave apart, by a pivoted elimination.

    Args:
        normal: The normal matrix of `names`.
        names: The constituents of that matrix.
        wanted: The candidates, the most important first.
        all_required: Whether the user has named them, so that none may be dropped.

    Raises:
        InputError: If a main or a required constituent would be lost.
    """
    count = normal[MEAN, MEAN]
    gram = normal[:-1, :-1] / count
    unexplained = gram - np.outer(gram[MEAN], gram[MEAN])  # by the mean and by the constituents that are kept
    most_unknowns = count if all_required else count / 2
    selection = Selection(names, [])
    for name in wanted:
        own = selection.columns(name)
        block = np.ix_(own, own)
        share = np.linalg.eigvalsh(unexplained[block])[0] / (np.trace(gram[block]) / 2)
        is_required = all_required or name in ESSENTIAL
        least_share = _LEAST_INDEPENDENT_SHARE_IF_REQUIRED if is_required else _LEAST_INDEPENDENT_SHARE
        if share >= least_share and 2 * len(selection.free) + 3 <= most_unknowns:
            unexplained -= unexplained[:, own] @ np.linalg.solve(unexplained[block], unexplained[own])
            selection = replace(selection, free=[*selection.free, name])
        elif is_required or name in MAIN:
            confounder = _confounder(gram, selection, own)
            if is_required or confounder != REFERENCES[name]:  # Otherwise it can still be inferred.
                cure = f"leave {name} out of the constituents, or give" if all_required else "give"
                raise InputError(
                    f"These times cannot tell {name} from {confounder}, so the fit is ill-conditioned: "
                    f"{cure} a longer record, read at least every 3 hours through day and night."
                )
    return selection


def with_trend_if_independent(selection: Selection, normal: Floats) -> Selection:
    """Add the trend, unless a slow constituent can pass for it, as it can in two short visits years apart."""
    with_trend = replace(selection, has_trend=True)
    variance_inflation = with_trend.estimate(normal).covariance[TREND, TREND] * normal[TREND, TREND]
    return with_trend if variance_inflation < 1 / _LEAST_INDEPENDENT_SHARE else selection


def inferences(free: Sequence[str], nearby: Mapping[str, complex]) -> dict[str, Inference]:
    """Relate unresolved constituents to free ones, as at a `nearby` station or else as in the equilibrium tide."""
    table = catalogue()
    inferred: dict[str, Inference] = {}
    for name, neighbour in REFERENCES.items():
        if name in free or not (neighbour in free or neighbour in inferred):
            continue
        reference, ratio = inferred.get(neighbour, Inference(neighbour, 1))
        if not nearby:
            ratio *= table[name].equilibrium / table[neighbour].equilibrium
            inferred[name] = Inference(reference, complex(ratio))
        elif nearby.get(name) and nearby.get(neighbour):  # One that the nearby station lacks is too weak to matter.
            inferred[name] = Inference(reference, ratio * nearby[name] / nearby[neighbour])
    return inferred


def with_inference_weights(selection: Selection, normal: Floats, noise: Floats, frequencies: Floats) -> Selection:
    """Weigh each inference by how far real seas differ from it, against the `noise` variance at its frequency."""
    count = normal[MEAN, MEAN]
    for _ in range(_INFERENCE_ITERATIONS):
        unknowns = selection.estimate(normal).unknowns
        weights = {}
        for name, (reference, ratio) in selection.inferred.items():
            position = selection.names.index(name)
            apart_cpd = HOURS_PER_DAY * abs(frequencies[position] - frequencies[selection.names.index(reference)])
            expected_amplitude = abs(ratio) * np.hypot(*unknowns[selection.columns(reference)])
            sigma = (_INFERENCE_ERROR + _INFERENCE_ERROR_PER_CPD * apart_cpd) * expected_amplitude
            # Adding the departure makes the prior Student's distribution, so that a quiet record can overrule it.
            columns, departure = selection.departure(name)
            variance = sigma**2 + np.sum((departure @ unknowns[columns]) ** 2) / 4
            weight = noise[position] / max(variance, 1e-18)
            weights[name] = np.clip(weight, _LEAST_RELATIVE_WEIGHT * count, _MOST_RELATIVE_WEIGHT * count)
        selection = replace(selection, inference_weights=weights)
    return selection


def _confounder(gram: Floats, selection: Selection, own: list[int]) -> str:
    """Name what the constituent with these unknowns is most correlated with."""
    correlations = {name: np.linalg.norm(gram[np.ix_(own, selection.columns(name))]) for name in selection.free}
    correlations["the mean level"] = np.linalg.norm(gram[own, MEAN]) / np.sqrt(2)
    correlations["its own alias"] = np.ptp(np.linalg.eigvalsh(gram[np.ix_(own, own)])) / 2
    return max(correlations, key=lambda name: float(correlations[name]))
