"""The catalogue of tidal constituents: Foreman's, as UTide ships it, and its counterparts for published constants."""

import pickle
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from marigraph_core.errors import InputError

# Whose arguments and nodal factors the phases go with. Fits use Foreman's; NOAA and TICON vary Schureman's.
Convention = Literal["foreman", "noaa", "ticon"]

ALIASES = {"EP2": "EPS2", "LAM2": "LDA2", "LAMBDA2": "LDA2", "RHO": "RHO1", "SGM": "SIG1", "SIGMA1": "SIG1"}

# Cartwright and Edden's amplitudes, on the table's scale, where it has none or a neighbour's.
_EQUILIBRIUM = {"MSM": 0.01578, "PHI1": 0.00756, "THE1": 0.00566}


class Satellite(NamedTuple):
    """A line so near its constituent that it shows only as a slow change of amplitude and phase."""

    steps: tuple[int, ...]  # multiples of the lunar perigee, the negative node and the solar perigee
    phase: float  # cycles
    ratio: float
    latitude_law: int = 0  # 1 and 2 are third-degree diurnal and semidiurnal lines, which vary with latitude


@dataclass(frozen=True)
class Constituent:
    doodson: tuple[float, ...]
    phase: float = 0.0  # cycles added to the argument
    satellites: tuple[Satellite, ...] = ()
    parents: tuple[tuple[str, float], ...] = ()  # a compound tide takes its nodal factor from these
    equilibrium: float = 0.0  # amplitude of the forcing, on Doodson's scale
    separation: float = 0.0  # cycles an hour to the stronger neighbour it must be told from; 0 if not standard


@cache
def catalogue(convention: Convention = "foreman") -> Mapping[str, Constituent]:
    return {"foreman": _foreman, "noaa": _noaa, "ticon": _ticon}[convention]()


def known_names(names: Iterable[str], convention: Convention = "foreman") -> list[str]:
    """The catalogue's spelling of each name."""
    spelled = [spelling(name) for name in names]
    if unknown := [name for name in spelled if name not in catalogue(convention)]:
        raise InputError(f"There is no constituent {unknown[0][:20]!r}: use names such as M2, S2, K1 and O1.")
    return spelled


def spelling(name: str) -> str:
    name = name.strip().upper()
    return ALIASES.get(name, name)


def _compound(table: Mapping[str, Constituent], parents: Iterable[tuple[str, float]]) -> Constituent:
    parents = tuple(parents)
    doodson = np.sum([count * np.array(table[name].doodson) for name, count in parents], axis=0)
    phase = sum(count * table[name].phase for name, count in parents)
    return Constituent(tuple(doodson.tolist()), phase, parents=parents)


def _foreman() -> dict[str, Constituent]:
    lines, satellites, shallow = (_utide_table(name) for name in ("const", "sat", "shallow"))
    names = [name.strip() for name in lines["name"]]
    table = {}
    for row in np.flatnonzero(np.isnan(lines["ishallow"]))[1:]:  # row 0 is the mean
        own = satellites["iconst"] == row + 1
        columns = (satellites[column][own].tolist() for column in ("deldood", "phcorr", "amprat", "ilatfac"))
        table[names[row]] = Constituent(
            tuple(lines["doodson"][row].tolist()),
            float(lines["semi"][row]),
            tuple(Satellite(tuple(steps), *rest) for steps, *rest in zip(*columns, strict=True)),
            equilibrium=_EQUILIBRIUM.get(names[row], abs(float(lines["doodsonamp"][row]))),
        )
    for row in np.flatnonzero(np.isfinite(lines["ishallow"])):
        own = shallow["iconst"] == row + 1
        parents = [names[parent - 1] for parent in shallow["iname"][own]]
        table[names[row]] = _compound(table, zip(parents, shallow["coef"][own].tolist(), strict=True))
    del table["M7"]  # three and a half times M2, whose argument is ambiguous by half a turn
    separations = zip(names, lines["df"].tolist(), strict=True)
    return {name: replace(table[name], separation=separation) for name, separation in separations if name in table}


def _schureman() -> dict[str, Constituent]:
    """Schureman's factors follow the Moon's node alone, but for L2 and M1, and his solar lines have none."""

    def lunar(name: str, line: Constituent) -> Constituent:
        kept = [s for s in line.satellites if not s.latitude_law and (name == "L2" or s.steps[0] == s.steps[2] == 0)]
        return replace(line, satellites=() if name in ("P1", "S2", "R2") else tuple(kept))

    table = {name: lunar(name, line) for name, line in catalogue().items()}
    like_mm = (Satellite((0, 1, 0), 0.5, 0.0657), Satellite((0, -1, 0), 0.5, 0.0657))
    like_mf = (Satellite((0, 1, 0), 0, 0.4146), Satellite((0, 2, 0), 0, 0.0387))
    like_m2 = (("M2", 1.0),)
    return table | {
        "SA": Constituent((0, 0, 1, 0, 0, 0)),
        "MM": replace(table["MM"], satellites=like_mm),
        "MF": replace(table["MF"], satellites=like_mf),
        "MTM": Constituent((0, 3, 0, -1, 0, 0), satellites=like_mf),
        "MSQM": Constituent((0, 4, -2, 0, 0, 0), satellites=like_mf),
        "MSF": _compound(table, [("S2", 1), ("M2", -1)]),
        "S1": Constituent((1, 1, -1, 0, 0, 0), 0.5),
        "M1": replace(table["NO1"], satellites=tuple(s for s in catalogue()["NO1"].satellites if not s.latitude_law)),
        "MA2": Constituent((2, 0, -1, 0, 0, 0), parents=like_m2),
        "MB2": Constituent((2, 0, 1, 0, 0, 0), parents=like_m2),
        "2MK3": _compound(table, [("M2", 2), ("K1", -1)]),
    }


def _noaa() -> dict[str, Constituent]:
    """Schureman's factor for M1 averages 1.43, and NOAA's argument for it counts half a year of the perigee twice."""
    table = _schureman()
    larger = (Satellite((0, 0, 0), 0, 0.43), *(s._replace(ratio=1.43 * s.ratio) for s in table["M1"].satellites))
    return table | {"M1": replace(table["M1"], phase=table["M1"].phase + 20.3 / 360, satellites=larger)}


def _ticon() -> dict[str, Constituent]:
    """The quarter turns were found by fitting the records behind TICON-4, at three stations that all agree."""
    like_m2 = (("M2", 1.0),)
    table = _schureman() | {
        "3N2": Constituent((2, -1, 0, 0, 0, 0), parents=like_m2),
        "3L2": Constituent((2, 1, 0, 0, 0, 0), parents=like_m2),
        "T3": Constituent((3, 3, -4, 0, 0, 0)),
        "S3": Constituent((3, 3, -3, 0, 0, 0)),
        "R3": Constituent((3, 3, -2, 0, 0, 0)),
    }
    quarters = {"M1": -1, "SIG1": 2, "3N2": 1, "3L2": -1, "S3": 2, "2MK5": -1, "2MO5": 1}
    return table | {name: replace(table[name], phase=table[name].phase + turn / 4) for name, turn in quarters.items()}


class _PlainUnpickler(pickle.Unpickler):
    """UTide's table is a pickle of its own dictionary class, whose import would cost 0.7 s and 100 MB."""

    def find_class(self, module: str, name: str) -> Any:
        return type(name, (dict,), {}) if module.startswith("utide") else super().find_class(module, name)


def _utide_table(name: str) -> dict[str, Any]:
    package = find_spec("utide")
    if not package or not package.origin:
        raise ModuleNotFoundError(name="utide")
    archive = Path(package.origin).with_name("data") / "ut_constants.npz"
    with zipfile.ZipFile(archive) as tables, tables.open(f"{name}.npy") as table:
        np.lib.format.read_magic(table)
        np.lib.format.read_array_header_1_0(table)
        return dict(_PlainUnpickler(table, encoding="latin1").load().item())
