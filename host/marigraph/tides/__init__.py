"""Harmonic analysis and prediction: `fit_tide` or `load_tide` gives a `Tide`, which predicts.

A fit runs through observations.py (the usable readings), sampling.py (refusals), selection.py (the constituents),
least_squares.py (the fitter) and confidence.py; fit.py orders those stages. The forecaster uses the same fitter with
the prior in prior.py.
"""

from marigraph.tides.astronomy import Waves
from marigraph.tides.fit import fit_tide
from marigraph.tides.loading import load_tide
from marigraph.tides.observed import ObservedDatums, observed_datums
from marigraph.tides.surges import skew_surges, surge, surge_in_pieces
from marigraph.tides.tide import Tide
from marigraph.tides.turning_points import high_and_low_waters

__all__ = [
    "ObservedDatums",
    "Tide",
    "Waves",
    "fit_tide",
    "high_and_low_waters",
    "load_tide",
    "observed_datums",
    "skew_surges",
    "surge",
    "surge_in_pieces",
]
