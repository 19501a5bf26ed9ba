"""A made-up sea whose tide is known, built with UTide's astronomy so that it owes nothing to ours."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from utide import constit_index_dict
from utide.harmonics import FUV

LATITUDE = 44.0
MEAN = 2.0
CONSTANTS = {
    "M2": (1.0, 40.0),
    "S2": (0.35, 75.0),
    "N2": (0.2, 20.0),
    "K1": (0.25, 200.0),
    "O1": (0.15, 180.0),
    "M4": (0.05, 300.0),
}


def times(days, step="1h", start="2021-03-01"):
    return pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=step, tz="UTC", inclusive="left")


def day_numbers(index):
    return ((index - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy() + 719163


def utide_basis(index, names, latitude=LATITUDE):
    days = day_numbers(index)
    factor, shift, argument = FUV(days, days[0], [constit_index_dict[name] for name in names], latitude, [0] * 4)
    return factor * np.exp(2j * np.pi * (shift + argument))


def vector(amplitude, phase):
    return amplitude * np.exp(-1j * np.radians(phase))


def sea(index, constants=CONSTANTS):
    waves = utide_basis(index, constants) @ [vector(*each) for each in constants.values()]
    return pd.Series(MEAN + waves.real, index, name="level")


def weather(count, seed, size=0.08, memory=24):
    """Red noise that lasts `memory` samples, and a centimetre of white."""
    random = np.random.default_rng(seed)
    keep = np.exp(-1 / memory)
    return lfilter([size * np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=count)) + random.normal(0, 0.01, count)


def miss(tide, name, constants=CONSTANTS):
    """How far a fitted constituent is from the truth, in metres."""
    return abs(tide.constants[name] - vector(*constants[name]))
