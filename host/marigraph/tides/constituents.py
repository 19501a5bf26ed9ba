"""The catalogue of tidal constituents: Foreman's, and its counterparts for NOAA's and TICON's constants."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from marigraph_core.errors import InputError

# Whose arguments and nodal factors the phases go with. Fits use Foreman's. NOAA and TICON use variants of Schureman's.
Convention = Literal["foreman", "noaa", "ticon"]

ALIASES = {"EP2": "EPS2", "LAM2": "LDA2", "LAMBDA2": "LDA2", "RHO": "RHO1", "SGM": "SIG1", "SIGMA1": "SIG1"}

# Importing UTide for this table would add half a second to every command, so the package has its own copy.
_FOREMAN_TABLE = Path(__file__).with_name("constituents.toml")
_NODAL_FACTOR_OF_M2 = (("M2", 1.0),)


class Satellite(NamedTuple):
    """A spectral line so near its constituent that it shows only as a slow change of amplitude and phase."""

    multiples: tuple[int, ...]  # of the lunar perigee, the negative node and the solar perigee
    phase: float  # cycles
    ratio: float  # of its amplitude to the constituent's
    latitude_law: int = 0  # 1 and 2 are third-degree diurnal and semidiurnal lines, which vary with latitude


@dataclass(frozen=True)
class Constituent:
    """What astronomy says about one constituent."""

    doodson: tuple[float, ...]
    phase: float = 0.0  # cycles added to the argument
    satellites: tuple[Satellite, ...] = ()
    parents: tuple[tuple[str, float], ...] = ()  # a compound tide takes its nodal factor from these
    equilibrium: float = 0.0  # amplitude of the forcing, on Doodson's scale
    separation: float = 0.0  # cycles per hour to the stronger neighbour it must be told from; 0 if not standard


@cache
def catalogue(convention: Convention = "foreman") -> Mapping[str, Constituent]:
    """Return every constituent of a convention, by name."""
    return {"foreman": _foreman, "noaa": _noaa, "ticon": _ticon}[convention]()


def known_names(names: Iterable[str], convention: Convention = "foreman") -> list[str]:
    """Return the catalogue's spelling of each name, or raise InputError for a name that it lacks."""
    spelled = [name.strip().upper() for name in names]
    spelled = [ALIASES.get(name, name) for name in spelled]
    for name in spelled:
        if name not in catalogue(convention):
            raise InputError(f"There is no constituent {name[:20]!r}: use names such as M2, S2, K1 and O1.")
    return spelled


def _compound(table: Mapping[str, Constituent], parents: Mapping[str, float]) -> Constituent:
    doodson = np.sum([multiple * np.array(table[name].doodson) for name, multiple in parents.items()], axis=0)
    phase = sum(multiple * table[name].phase for name, multiple in parents.items())
    return Constituent(tuple(doodson.tolist()), phase, parents=tuple(parents.items()))


def _foreman() -> dict[str, Constituent]:
    rows = tomllib.loads(_FOREMAN_TABLE.read_text(encoding="utf-8"))
    astronomical = {
        name: Constituent(
            doodson=tuple(row["doodson"]),
            phase=row.get("phase", 0.0),
            satellites=tuple(Satellite(tuple(multiples), *rest) for multiples, *rest in row.get("satellites", ())),
            equilibrium=row["equilibrium"],
        )
        for name, row in rows.items()
        if "doodson" in row
    }
    table = {}
    for name, row in rows.items():
        constituent = astronomical.get(name) or _compound(astronomical, row["parents"])
        table[name] = replace(constituent, separation=row.get("separation", 0.0))
    return table


def _schureman() -> dict[str, Constituent]:
    """Schureman's nodal factors follow only the Moon's node, except for L2 and M1. His solar lines have none."""
    foreman = catalogue()

    def follows_node(satellite: Satellite) -> bool:
        lunar_perigee, _, solar_perigee = satellite.multiples
        return not lunar_perigee and not solar_perigee

    def second_degree(name: str) -> tuple[Satellite, ...]:
        return tuple(satellite for satellite in foreman[name].satellites if not satellite.latitude_law)

    table = {
        name: replace(constituent, satellites=tuple(filter(follows_node, second_degree(name))))
        for name, constituent in foreman.items()
    }
    table |= {name: replace(foreman[name], satellites=()) for name in ("P1", "S2", "R2")}
    satellites_of_mm = (Satellite((0, 1, 0), 0.5, 0.0657), Satellite((0, -1, 0), 0.5, 0.0657))
    satellites_of_mf = (Satellite((0, 1, 0), 0, 0.4146), Satellite((0, 2, 0), 0, 0.0387))
    return table | {
        "SA": Constituent((0, 0, 1, 0, 0, 0)),
        "MM": replace(table["MM"], satellites=satellites_of_mm),
        "MF": replace(table["MF"], satellites=satellites_of_mf),
        "MTM": Constituent((0, 3, 0, -1, 0, 0), satellites=satellites_of_mf),
        "MSQM": Constituent((0, 4, -2, 0, 0, 0), satellites=satellites_of_mf),
        "MSF": _compound(table, {"S2": 1, "M2": -1}),
        "S1": Constituent((1, 1, -1, 0, 0, 0), 0.5),
        "M1": replace(foreman["NO1"], satellites=second_degree("NO1")),
        "L2": replace(foreman["L2"], satellites=second_degree("L2")),
        "MA2": Constituent((2, 0, -1, 0, 0, 0), parents=_NODAL_FACTOR_OF_M2),
        "MB2": Constituent((2, 0, 1, 0, 0, 0), parents=_NODAL_FACTOR_OF_M2),
        "2MK3": _compound(table, {"M2": 2, "K1": -1}),
    }


def _noaa() -> dict[str, Constituent]:
    """Schureman's factor for M1 averages 1.43, and NOAA's argument for it counts half a year of the perigee twice."""
    mean_factor = 1.43
    half_year_of_perigee_cycles = 20.3 / 360
    table = _schureman()
    m1 = table["M1"]
    scaled = [satellite._replace(ratio=mean_factor * satellite.ratio) for satellite in m1.satellites]
    satellites = (Satellite((0, 0, 0), 0, mean_factor - 1), *scaled)
    return table | {"M1": replace(m1, phase=m1.phase + half_year_of_perigee_cycles, satellites=satellites)}


def _ticon() -> dict[str, Constituent]:
    """The phase shifts were found by fitting the records behind TICON-4, at three stations that all agree."""
    table = _schureman() | {
        "3N2": Constituent((2, -1, 0, 0, 0, 0), parents=_NODAL_FACTOR_OF_M2),
        "3L2": Constituent((2, 1, 0, 0, 0, 0), parents=_NODAL_FACTOR_OF_M2),
        "T3": Constituent((3, 3, -4, 0, 0, 0)),
        "S3": Constituent((3, 3, -3, 0, 0, 0)),
        "R3": Constituent((3, 3, -2, 0, 0, 0)),
    }
    shifts_cycles = {"M1": -0.25, "SIG1": 0.5, "3N2": 0.25, "3L2": -0.25, "S3": 0.5, "2MK5": -0.25, "2MO5": 0.25}
    for name, shift in shifts_cycles.items():
        table[name] = replace(table[name], phase=table[name].phase + shift)
    return table
