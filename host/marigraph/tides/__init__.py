"""Harmonic analysis and prediction: `fit_tide` or `load_tide` gives a `Tide`, which predicts."""

from marigraph.tides.astronomy import Waves
from marigraph.tides.fit import fit_tide
from marigraph.tides.loading import load_tide
from marigraph.tides.surges import skew_surges, surge
from marigraph.tides.tide import Tide
from marigraph.tides.turning_points import high_and_low_waters

__all__ = ["Tide", "Waves", "fit_tide", "high_and_low_waters", "load_tide", "skew_surges", "surge"]
