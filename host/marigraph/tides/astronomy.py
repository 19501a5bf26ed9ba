"""The waves of the tide: each constituent's Greenwich argument and nodal factor, at any times.

A wave is its value at 00:00 UTC, turned on by its frequency through the day. So sines are taken for each day and
each time of day, not for each sample, and the value at one time never depends on the other times asked for.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.tides.constituents import Convention, catalogue, known_names
from marigraph_core.errors import InputError

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Integers = NDArray[np.int64]
Times = pd.Index | pd.Series | NDArray[np.datetime64] | Iterable[datetime | str]

HOUR = 3_600_000_000  # times are whole microseconds since 1970
DAY = 24 * HOUR

# Mean longitudes of the Moon, the Sun, the lunar perigee, the negative lunar node and the solar perigee, in degrees
# (Explanatory Supplement to the Astronomical Ephemeris, 1961): terms in 1, d, (d/1e4)² and (d/1e4)³.
_LONGITUDES = np.array(
    [
        [270.434164, 13.1763965268, -0.0000850, 0.000000039],
        [279.696678, 0.9856473354, 0.00002267, 0.0],
        [334.329556, 0.1114040803, -0.0007739, -0.00000026],
        [-259.183275, 0.0529539222, -0.0001557, -0.000000050],
        [281.220844, 0.0000470684, 0.0000339, 0.000000070],
    ]
)
_D_IN_1970 = 25567.5  # d counts days from noon on 31 December 1899
_NODAL_DAYS = 16  # nodal factors are interpolated between days this far apart
_BLOCK = 512  # rows that stay in the processor's cache
_STRETCH = 2**18  # rows whose tables of days and times of day are held at once


def utc_index(times: Times) -> pd.DatetimeIndex:
    """Times without a zone are UTC. Plain numbers are refused: they state no epoch."""
    index = times if isinstance(times, pd.Index) else pd.Index(times)
    if len(index) and pd.api.types.is_numeric_dtype(index.dtype):
        raise InputError("Times are plain numbers, which state no epoch: give datetimes, as from pandas.to_datetime.")
    if not isinstance(index, pd.DatetimeIndex):
        try:
            index = pd.DatetimeIndex(pd.to_datetime(index, utc=True, format="ISO8601"))
        except (TypeError, ValueError):
            raise InputError("Times must be datetimes, or ISO 8601 text such as 2027-01-31T12:00Z.") from None
    if index.hasnans:
        raise InputError("Some times are missing (NaT): leave those rows out.")
    return index if index.tz else index.tz_localize("UTC")


def microseconds(times: Times) -> Integers:
    return utc_index(times).tz_convert(None).to_numpy("datetime64[us]").view(np.int64)


def from_microseconds(ticks: Integers) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(ticks.view("datetime64[us]"), name="time").tz_localize("UTC")


class Waves:
    """Named constituents at a latitude; by default, all 144 of Foreman's.

    A tide of amplitude A and Greenwich phase g is the real part of A·exp(−ig) times the constituent's `basis`.
    `frequencies` are in cycles an hour; `equilibrium` is the forcing (M2 is 0.908), and 0 for compound tides.
    """

    def __init__(self, latitude: float, names: Iterable[str] | None = None, convention: Convention = "foreman") -> None:
        if not -90 <= latitude <= 90:
            raise InputError(f"Latitude {latitude} is not between -90 and 90: give degrees north.")
        table = catalogue(convention)
        self.names = list(table) if names is None else known_names(names, convention)
        lines = [table[name] for name in self.names]
        self.equilibrium: Floats = np.array([line.equilibrium for line in lines])
        doodson = np.array([line.doodson for line in lines], float).reshape(-1, 6)
        self.species: Floats = doodson[:, 0]
        # Lunar time is solar time, plus the Sun's longitude, less the Moon's.
        self._multiples = doodson[:, 1:] + np.outer(self.species, [-1, 1, 0, 0, 0])
        self._phases = np.array([line.phase for line in lines])
        self.frequencies: Floats = (self.species + self._multiples @ _LONGITUDES[:, 1] / 360) / 24

        lineage = [dict(line.parents or [(name, 1.0)]) for name, line in zip(self.names, lines, strict=True)]
        parents = sorted({name for family in lineage for name in family})
        self._powers = np.array([[family.get(name, 0.0) for family in lineage] for name in parents], ndmin=2)
        steps = sorted({(0, 0, 0), *(satellite.steps for name in parents for satellite in table[name].satellites)})
        self._steps = np.array(steps, float)
        # The diurnal law is singular at the equator, so Foreman holds it at 5°.
        sine = np.sin(np.radians(min(latitude, -5) if latitude < 0 else max(latitude, 5)))
        laws = (1.0, 0.36309 * (1 - 5 * sine**2) / sine, 2.59808 * sine)
        self._satellites = np.zeros((len(steps), len(self._powers)), complex)
        for column, name in enumerate(parents):
            for step, phase, ratio, law in table[name].satellites:
                self._satellites[steps.index(step), column] += ratio * laws[law] * np.exp(2j * np.pi * phase)

    def basis(self, times: Times) -> Complexes:
        """f·exp(i(V + u)), with a row for each time and a column for each constituent."""
        ticks = microseconds(times)
        basis = np.empty((len(ticks), len(self.names)), complex)
        for rows, block in self.blocks(ticks):
            basis[rows] = block
        return basis

    def blocks(self, ticks: Integers) -> Iterator[tuple[slice, Complexes]]:
        """The basis, a few rows at a time."""
        start = 0
        while start < len(ticks):
            stretch = ticks[start : start + _STRETCH]
            time_of_day, clock = pd.factorize(stretch % DAY)
            day, days = pd.factorize(stretch // DAY)
            midnights = self._at_midnight(days)
            # With irregular times no time of day repeats, and a table of them would only fill memory.
            turns = self._turn(clock / HOUR) if len(clock) <= DAY // 5_000_000 else None
            for first in range(0, len(stretch), _BLOCK):
                rows = slice(first, first + _BLOCK)
                block = midnights[day[rows]]
                block *= self._turn(stretch[rows] % DAY / HOUR) if turns is None else turns[time_of_day[rows]]
                yield slice(start + first, start + first + len(block)), block
            start += len(stretch)

    def total(self, constants: Complexes, ticks: Integers) -> Floats:
        """The real part of basis @ constants, without the basis: a Taylor series about each whole hour."""
        levels = np.empty(len(ticks))
        rates = np.asarray(2j * np.pi * self.frequencies, complex)
        for start in range(0, len(ticks), _STRETCH):
            stretch = ticks[start : start + _STRETCH]
            day, days = pd.factorize(stretch // DAY)
            clock = stretch % DAY
            hour = (clock + HOUR // 2) // HOUR
            past = (clock - hour * HOUR) / HOUR
            cell = day * 25 + hour
            midnights = (self._at_midnight(days) * constants).view(float)
            terms, bound = [self._turn(np.arange(25.0))], np.abs(constants)
            reach = np.abs(rates) * np.abs(past).max()
            while (bound := bound * reach / len(terms)).sum() > 1e-12:
                terms.append(terms[-1] * rates / len(terms))
            total = np.zeros(len(stretch))
            for term in reversed(terms):
                total *= past
                total += (midnights @ term.conj().view(float).T).take(cell)
            levels[start : start + _STRETCH] = total
        return levels

    def _turn(self, hours: Floats) -> Complexes:
        return _phasor(np.outer(hours, self.frequencies))

    def _at_midnight(self, days: Integers) -> Complexes:
        """Each day's argument at 00:00, with the nodal factor of its noon."""
        before, since = np.divmod(days, _NODAL_DAYS)
        knot, knots = pd.factorize(before)
        first = knots * float(_NODAL_DAYS)
        argument = _phasor(_longitudes(first) @ self._multiples.T + self._phases)
        factor, next_factor = self._nodal(first), self._nodal(first + _NODAL_DAYS)
        waves: Complexes = ((next_factor - factor) * argument)[knot]
        waves *= ((since + 0.5) / _NODAL_DAYS)[:, None]
        waves += (factor * argument)[knot]
        waves *= self._turn(np.arange(0, 24 * _NODAL_DAYS, 24, dtype=np.float64))[since]
        return waves

    def _nodal(self, days: Floats) -> Complexes:
        factors = 1 + _phasor(_longitudes(days)[:, 2:] @ self._steps.T) @ self._satellites
        sizes = np.exp(np.log(np.abs(factors)) @ np.abs(self._powers))
        return np.asarray(sizes * _phasor(np.angle(factors) @ self._powers / (2 * np.pi)))


def _longitudes(days: Floats) -> Floats:
    """In cycles, for days since 1970."""
    d = days + _D_IN_1970
    return np.asarray(np.column_stack([np.ones_like(d), d, (d / 1e4) ** 2, (d / 1e4) ** 3]) @ _LONGITUDES.T / 360 % 1)


def _phasor(cycles: Floats) -> Complexes:
    return np.asarray(np.exp(2j * np.pi * (cycles - np.rint(cycles))))
