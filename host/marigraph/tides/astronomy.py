"""The waves of the tide: each constituent's Greenwich argument and nodal factor, at any times.

A wave's value is its value at 00:00 UTC, times a rotation for the time of day. So sines are computed once for each
day and once for each time of day, not for each sample. The value at one time never depends on the other times.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marigraph.tides.arrays import Complexes, Floats, Integers
from marigraph.tides.constituents import Convention, catalogue, known_names
from marigraph.tides.times import DAY_US, HOUR_US, Times, to_microseconds
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_DAY

# Mean longitudes of the Moon, the Sun, the lunar perigee, the negative lunar node and the solar perigee, in degrees
# (Explanatory Supplement to the Astronomical Ephemeris, 1961): terms in 1, d, (d/1e4)² and (d/1e4)³.
_LONGITUDE_TERMS = np.array(
    [
        [270.434164, 13.1763965268, -0.0000850, 0.000000039],
        [279.696678, 0.9856473354, 0.00002267, 0.0],
        [334.329556, 0.1114040803, -0.0007739, -0.00000026],
        [-259.183275, 0.0529539222, -0.0001557, -0.000000050],
        [281.220844, 0.0000470684, 0.0000339, 0.000000070],
    ]
)
_D_IN_1970 = 25567.5  # d counts days from noon on 31 December 1899
_KNOT_SPACING_DAYS = 16  # nodal factors are interpolated between days this far apart
_LEAST_LATITUDE = 5  # degrees; the diurnal latitude law is singular at the equator, so Foreman stops here

CHUNK_ROWS = 2**18  # rows whose tables of days and of times of day are held in memory at once
MOST_TIMES_OF_DAY = 17_280  # one every 5 s; irregular times have more, and a table of them would only fill memory
_BLOCK_ROWS = 512  # rows that stay in the processor's cache
_BLOCK_DAYS = 64
_MOST_EXPANSION_POINTS = 240  # times of day, which is one every 6 minutes
_TAYLOR_TOLERANCE_M = 1e-12


class Waves:
    """Tidal constituents at a latitude, as complex waves of unit amplitude.

    A tide of amplitude A and Greenwich phase g is the real part of A·exp(−ig) times the constituent's `basis`.

    Args:
        latitude: Degrees north.
        names: The constituents. By default, all 144 of Foreman's.
        convention: Whose arguments and nodal factors to use.
        offsets: Cycles per hour to add to each frequency, with a phase of zero in 1970. This makes sidebands, such
            as the seasonal change of M2. A name may then be repeated.

    Attributes:
        frequencies: Cycles per hour.
        species: Cycles per lunar day: 1 is diurnal and 2 is semidiurnal.
        equilibrium: The amplitude of the forcing. It is 0.908 for M2, and 0 for compound tides.

    Raises:
        InputError: If the latitude is impossible or a name is unknown.
    """

    def __init__(
        self,
        latitude: float,
        names: Iterable[str] | None = None,
        convention: Convention = "foreman",
        offsets: ArrayLike | None = None,
    ) -> None:
        check_latitude(latitude)
        self.latitude = float(latitude)
        self.names = list(catalogue(convention)) if names is None else known_names(names, convention)
        self.offsets: Floats = np.zeros(len(self.names)) if offsets is None else np.asarray(offsets, float)
        positions = {name: position for position, name in enumerate(dict.fromkeys(self.names))}
        self._carrier_of_wave = np.array([positions[name] for name in self.names], int)
        self._carriers = _Carriers(self.latitude, tuple(positions), convention)
        self.frequencies: Floats = self._carriers.frequencies[self._carrier_of_wave] + self.offsets
        self.species: Floats = self._carriers.species[self._carrier_of_wave]
        self.equilibrium: Floats = self._carriers.equilibrium[self._carrier_of_wave]

    def __len__(self) -> int:
        return len(self.names)

    def basis(self, times: Times) -> Complexes:
        """Return f·exp(i(V + u)), with a row for each time and a column for each constituent."""
        times_us = to_microseconds(times)
        basis = np.empty((len(times_us), len(self)), complex)
        for rows, block in self.basis_blocks(times_us):
            basis[rows] = block
        return basis

    def basis_blocks(self, times_us: Integers) -> Iterator[tuple[slice, Complexes]]:
        """Yield the basis a few rows at a time, each block with the rows that it covers."""
        for start in range(0, len(times_us), CHUNK_ROWS):
            chunk = times_us[start : start + CHUNK_ROWS]
            day_of_row, days = pd.factorize(chunk // DAY_US)
            clock_of_row, clocks_us = pd.factorize(chunk % DAY_US)
            midnights = self.at_midnight(days)
            rotations = self.rotation(clocks_us / HOUR_US) if len(clocks_us) <= MOST_TIMES_OF_DAY else None
            for first in range(0, len(chunk), _BLOCK_ROWS):
                rows = slice(first, first + _BLOCK_ROWS)
                block = midnights[day_of_row[rows]]
                if rotations is None:
                    block *= self.rotation(chunk[rows] % DAY_US / HOUR_US)
                else:
                    block *= rotations[clock_of_row[rows]]
                yield slice(start + first, start + first + len(block)), block

    def synthesise(self, constants: Complexes, times_us: Integers) -> Floats:
        """Return the real part of `basis @ constants`, without building the basis."""
        levels = np.empty(len(times_us))
        for start in range(0, len(times_us), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            levels[rows] = self._synthesise_chunk(constants, times_us[rows])
        return levels

    def rotation(self, hours: Floats) -> Complexes:
        """Return what each wave is multiplied by in so many hours, with a row for each of `hours`."""
        return _phasor(np.outer(hours, self.frequencies))

    def at_midnight(self, days: Integers) -> Complexes:
        """Return the waves at 00:00 UTC on each of these days since 1970, with the nodal factors of its noon."""
        knot_numbers, days_since_knot = np.divmod(days, _KNOT_SPACING_DAYS)
        knot_of_day, knots = pd.factorize(knot_numbers)
        knot_days = knots * float(_KNOT_SPACING_DAYS)
        at_knot, change = (part[:, self._carrier_of_wave] for part in self._carriers.at_knots(knot_days))
        if self.offsets.any():
            offsets, offset_of_wave = np.unique(self.offsets, return_inverse=True)
            shift = _phasor(np.outer(HOURS_PER_DAY * knot_days, offsets))[:, offset_of_wave]
            at_knot *= shift
            change *= shift
        fractions = (days_since_knot + 0.5) / _KNOT_SPACING_DAYS
        waves = np.empty((len(days), len(self)), complex)
        for first in range(0, len(days), _BLOCK_DAYS):
            rows = slice(first, first + _BLOCK_DAYS)
            block = change[knot_of_day[rows]] * fractions[rows, None]
            block += at_knot[knot_of_day[rows]]
            np.multiply(block, self._daily_rotations[days_since_knot[rows]], out=waves[rows])
        return waves

    @cached_property
    def _daily_rotations(self) -> Complexes:
        return self.rotation(HOURS_PER_DAY * np.arange(_KNOT_SPACING_DAYS, dtype=np.float64))

    def _synthesise_chunk(self, constants: Complexes, times_us: Integers) -> Floats:
        """Sum a Taylor series about a few times of day. It has one term if those are the samples' own times of day."""
        day_of_row, days = pd.factorize(times_us // DAY_US)
        clock_us = times_us % DAY_US
        point_of_row, points_us = pd.factorize(clock_us)
        if len(points_us) > _MOST_EXPANSION_POINTS:
            point_of_row = (clock_us + HOUR_US // 2) // HOUR_US
            points_us = HOUR_US * np.arange(HOURS_PER_DAY + 1)
        distance_h = (clock_us - points_us[point_of_row]) / HOUR_US

        derivative = np.asarray(2j * np.pi * self.frequencies, complex)
        largest_angle = np.abs(derivative) * np.abs(distance_h).max()
        terms = [self.rotation(points_us / HOUR_US) * constants]
        next_term_bound = np.abs(constants) * largest_angle
        while next_term_bound.sum() > _TAYLOR_TOLERANCE_M:
            terms.append(terms[-1] * derivative / len(terms))
            next_term_bound *= largest_angle / len(terms)

        # Seen as pairs of floats, the real part of a complex product is one real matrix product.
        midnights = self.at_midnight(days).view(float)
        cells = day_of_row * len(points_us) + point_of_row
        levels = np.zeros(len(times_us))
        for term in reversed(terms):
            levels *= distance_h
            levels += (midnights @ np.ascontiguousarray(term.conj()).view(float).T).take(cells)
        return levels


def check_latitude(latitude: float) -> None:
    """Raise InputError unless this is a latitude in degrees."""
    if not -90 <= latitude <= 90:
        raise InputError(f"Latitude {latitude} is not between -90 and 90: give degrees north.")


@lru_cache(64)
class _Carriers:
    """The astronomy of distinct constituents, as arrays. It is cached because every fit asks for the same few sets."""

    def __init__(self, latitude: float, names: tuple[str, ...], convention: Convention) -> None:
        table = catalogue(convention)
        constituents = [table[name] for name in names]
        doodson = np.array([constituent.doodson for constituent in constituents], float).reshape(-1, 6)
        self.equilibrium = np.array([constituent.equilibrium for constituent in constituents])
        self.species = doodson[:, 0]
        # Lunar time is solar time, plus the Sun's longitude, less the Moon's.
        self._longitude_multiples = doodson[:, 1:] + np.outer(self.species, [-1, 1, 0, 0, 0])
        self._phases = np.array([constituent.phase for constituent in constituents])
        cycles_per_day = self.species + self._longitude_multiples @ _LONGITUDE_TERMS[:, 1] / 360
        self.frequencies = cycles_per_day / HOURS_PER_DAY

        # A nodal factor is a product of powers of the parents' factors. An astronomical constituent is its own parent.
        families = [table[name].parents or ((name, 1.0),) for name in names]
        parents = sorted({parent for family in families for parent, _ in family})
        self._parent_powers = np.zeros((len(parents), len(names)))
        for column, family in enumerate(families):
            for parent, power in family:
                self._parent_powers[parents.index(parent), column] = power

        multiples = sorted({(0, 0, 0), *(each.multiples for name in parents for each in table[name].satellites)})
        self._satellite_multiples = np.array(multiples, float)
        self._satellite_amplitudes = np.zeros((len(multiples), len(parents)), complex)
        latitude_factors = _latitude_factors(latitude)
        for column, parent in enumerate(parents):
            for satellite in table[parent].satellites:
                amplitude = satellite.ratio * latitude_factors[satellite.latitude_law]
                row = multiples.index(satellite.multiples)
                self._satellite_amplitudes[row, column] += amplitude * np.exp(2j * np.pi * satellite.phase)

    def at_knots(self, days: Floats) -> tuple[Complexes, Complexes]:
        """Return the waves on these days, and what the change of their nodal factors adds by the next knot."""
        argument = _phasor(_longitudes(days) @ self._longitude_multiples.T + self._phases)
        both_ends, position = np.unique([days, days + _KNOT_SPACING_DAYS], return_inverse=True)
        factor, next_factor = self._nodal_factors(both_ends)[position.reshape(2, -1)]
        return factor * argument, (next_factor - factor) * argument

    def _nodal_factors(self, days: Floats) -> Complexes:
        of_parents = 1 + _phasor(_longitudes(days)[:, 2:] @ self._satellite_multiples.T) @ self._satellite_amplitudes
        amplitudes = np.exp(np.log(np.abs(of_parents)) @ np.abs(self._parent_powers))
        return np.asarray(amplitudes * _phasor(np.angle(of_parents) @ self._parent_powers / (2 * np.pi)))


def _latitude_factors(latitude: float) -> tuple[float, float, float]:
    """Return Foreman's factor for each of a satellite's three latitude laws."""
    limited = min(latitude, -_LEAST_LATITUDE) if latitude < 0 else max(latitude, _LEAST_LATITUDE)
    sine = np.sin(np.radians(limited))
    return 1.0, 0.36309 * (1 - 5 * sine**2) / sine, 2.59808 * sine


def _longitudes(days_since_1970: Floats) -> Floats:
    """Return the five mean longitudes, in cycles."""
    d = days_since_1970 + _D_IN_1970
    powers = np.column_stack([np.ones_like(d), d, (d / 1e4) ** 2, (d / 1e4) ** 3])
    return np.asarray(powers @ _LONGITUDE_TERMS.T / 360 % 1)


def _phasor(cycles: Floats) -> Complexes:
    return np.asarray(np.exp(2j * np.pi * (cycles - np.rint(cycles))))
