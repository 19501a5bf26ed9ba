"""Making one series of many files: their metadata, their order, repeated times, and weather from other files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.formats.options import name_key
from marigraph.formats.series import default_flags
from marigraph.text import counted, quoted
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag, Reason

Rows = NDArray[np.intp]

LARGEST_DISAGREEMENT_M = 0.03  # between two files' levels at the same times, if they are to be one series
LEAST_ROWS_TO_COMPARE = 10
MIXED_SENSORS_SHARE = 0.4  # a file with this share of conflicting repeats holds more than one sensor
MOST_NOTES = 5
# How long one reading of the weather stands for later levels: two of its intervals, within these limits.
SHORTEST_WEATHER_VALIDITY = np.timedelta64(15, "m")
LONGEST_WEATHER_VALIDITY = np.timedelta64(3, "h")

# Among rows with the same time, the lowest rank stands. A row that someone has checked comes first, even if rejected.
_RANKS = {Flag.GOOD: 0, Flag.SUSPECT: 1, Flag.REJECTED: 2, Flag.NOT_EVALUATED: 3, Flag.MISSING: 4}
_RANK_BY_FLAG = np.array([_RANKS.get(flag, 0) for flag in range(max(Flag) + 1)], np.int8)  # type: ignore[call-overload]


@dataclass(frozen=True)
class ReadFile:
    """One file's table."""

    path: Path
    table: pd.DataFrame


def concatenate(files: list[ReadFile], *, compare_names: bool = True) -> pd.DataFrame:
    """Put the files' rows end to end, with the metadata that they share.

    Raises:
        InputError: If `compare_names` is true, and they state different stations or datums.
    """
    metadata = _shared_metadata(files, compare_names)
    tables = [file.table for file in files]
    if len(tables) > 1:
        all_columns = {name for table in tables for name in table.columns}
        for table in tables:
            table.attrs = {}
            if "flag" in all_columns and "flag" not in table:
                table["flag"] = default_flags(table["level"].to_numpy())
            if "level_raw" in all_columns and "level_raw" not in table:
                table["level_raw"] = table["level"]
    result = pd.concat(tables, sort=False) if len(tables) > 1 else tables[0]
    result.attrs = metadata
    return result


def put_in_order(table: pd.DataFrame, files: list[ReadFile], as_given: bool) -> pd.DataFrame:
    """Sort the rows that `concatenate` gave, and leave out those with a repeated time or none.

    With `as_given`, every row stays in its place. Either way, `.attrs` counts the `unsorted`, `repeated` and
    `undated` rows.

    Raises:
        InputError: If the repeats show that the rows are not one series.
    """
    times = pd.DatetimeIndex(table.index).to_numpy("M8[ns]").view(np.int64)
    undated = int(np.count_nonzero(table.index.isna())) if table.index.hasnans else 0
    steps = np.diff(times[table.index.notna()] if undated else times)
    counts = {"unsorted": int((steps < 0).sum()), "repeated": 0, "undated": undated}
    metadata = table.attrs
    if undated or (steps <= 0).any():
        ranks = _ranks(table)
        order = np.lexsort((ranks, times))[undated:]  # NaT is the lowest integer
        repeats = np.flatnonzero(np.diff(times[order]) == 0) + 1
        losers = order[repeats]
        winners = order[repeats - 1]
        conflicts = _check_repeats(table, files, losers, winners, ranks)
        counts["repeated"] = len(repeats)
        if as_given:
            _reject_superseded(table, losers[losers < winners])
        else:
            table = table.take(np.delete(order, repeats))
        metadata["notes"] += _order_notes(counts, conflicts, as_given)
    table.attrs = metadata | counts
    return table


def join_weather(table: pd.DataFrame, weather: pd.DataFrame, path: Path) -> None:
    """Give each level the last reading at or before its time, so that nothing comes from the future."""
    times = pd.DatetimeIndex(table.index).to_numpy("M8[ns]")
    joined_any = False
    for name in weather.columns:
        readings = weather[name].dropna()
        reading_times = pd.DatetimeIndex(readings.index).to_numpy("M8[ns]")
        validity = LONGEST_WEATHER_VALIDITY
        if len(readings) > 1:
            validity = min(validity, max(2 * np.median(np.diff(reading_times)), SHORTEST_WEATHER_VALIDITY))
        latest = np.searchsorted(reading_times, times, side="right") - 1
        is_fresh = (latest >= 0) & (times - reading_times[latest] <= validity)
        table[name] = np.where(is_fresh, readings.to_numpy()[latest], table.get(name, np.nan))
        joined_any |= bool(is_fresh.any())
    if not joined_any:
        raise InputError(
            f"The weather in {path} runs from {weather.index[0]:%Y-%m-%d} to {weather.index[-1]:%Y-%m-%d}, "
            "when there are no levels: give weather of the same days."
        )
    table.attrs["notes"] += [f"Weather: {note}" for note in weather.attrs["notes"]]


def _shared_metadata(files: list[ReadFile], compare_names: bool) -> dict[Any, Any]:
    metadata: dict[Any, Any] = {}
    for file in reversed(files):
        metadata |= file.table.attrs
    notes = [note for file in files for note in file.table.attrs["notes"]]
    metadata["notes"] = notes if len(notes) <= MOST_NOTES else [*notes[:3], f"There are {len(notes) - 3} more notes."]
    metadata["format"] = ", ".join(dict.fromkeys(file.table.attrs["format"] for file in files))
    for name in ("station", "datum", "bench_mark"):
        stated = [(file.path, str(value)) for file in files for value in np.atleast_1d(file.table.attrs.get(name, []))]
        if stated:
            metadata[name] = stated[0][1]
            if compare_names and name != "bench_mark":
                _check_same(name, stated)
    without_datum = [file.path for file in files if "datum" not in file.table.attrs]
    if without_datum and metadata.get("datum") == "RLR":
        raise InputError(
            f"{without_datum[0]} is not on the PSMSL's RLR datum, as the other files are: give it separately."
        )
    if without_datum and "datum" in metadata:
        datum = quoted(metadata["datum"])
        metadata["notes"].append(f"{without_datum[0]} states no datum: took it to be {datum}, as in the others.")
    return metadata


def _check_same(name: str, stated: list[tuple[Path, str]]) -> None:
    first_path, first_value = stated[0]
    for path, value in stated:
        if name_key(value) != name_key(first_value):
            where = "also" if path == first_path else f"and {path} states"
            raise InputError(
                f"{first_path} states the {name} {quoted(first_value)}, {where} {quoted(value)}: "
                f"give levels of one {name} at a time."
            )


def _levels(table: pd.DataFrame) -> NDArray[np.float64]:
    return table["level"].to_numpy(float) if "level" in table else np.zeros(len(table))


def _ranks(table: pd.DataFrame) -> NDArray[np.int8]:
    flags = table["flag"].to_numpy(int) if "flag" in table else default_flags(_levels(table))
    if "reason" in table:
        flags = np.where(table["reason"].isin([Reason.REPEATED_TIME.label]), Flag.MISSING, flags)
    return np.asarray(_RANK_BY_FLAG[flags])


def _check_repeats(table: pd.DataFrame, files: list[ReadFile], losers: Rows, winners: Rows, ranks: Any) -> int:
    """Return how many repeats have another level. Raise InputError if they show two series."""
    levels = _levels(table)
    differences = np.abs(levels[losers] - levels[winners])
    file_of_row = np.repeat(np.arange(len(files)), [len(file.table) for file in files])
    in_one_file = file_of_row[losers] == file_of_row[winners]

    across = np.flatnonzero(~in_one_file & np.isfinite(differences))
    if len(across) >= LEAST_ROWS_TO_COMPARE and np.median(differences[across]) > LARGEST_DISAGREEMENT_M:
        one = files[file_of_row[winners[across[0]]]].path
        other = files[file_of_row[losers[across[0]]]].path
        raise InputError(
            f"{one} and {other} differ by {np.median(differences[across]):.2f} m at the same times: "
            "give files of one station, datum and time zone."
        )
    undecided = np.flatnonzero(in_one_file & (differences > 0) & (ranks[losers] == ranks[winners]))
    if len(undecided) >= max(LEAST_ROWS_TO_COMPARE, MIXED_SENSORS_SHARE * int(np.count_nonzero(table.index.notna()))):
        raise InputError(
            f"{files[file_of_row[losers[undecided[0]]]].path} has several levels for most of its times: "
            "give one sensor's rows, with their times to the second."
        )
    return int((differences > 0).sum())


def _reject_superseded(table: pd.DataFrame, rows: Rows) -> None:
    """Reject unchecked levels that stand above a checked one of the same time, since a cleaner takes the first."""
    if "flag" not in table:
        return
    superseded = np.zeros(len(table), bool)
    superseded[rows] = True
    superseded &= table["level"].notna().to_numpy()
    if superseded.any():
        if "level_raw" not in table:
            table["level_raw"] = table["level"]
        table["level"] = np.where(superseded, np.nan, table["level"])
        table["flag"] = np.where(superseded, Flag.REJECTED, table["flag"]).astype(np.int8)


def _order_notes(counts: dict[str, int], conflicts: int, as_given: bool) -> list[str]:
    rows = {name: counted(count, "row") for name, count in counts.items()}
    verb = "Kept" if as_given else "Left out"
    which = ""
    if conflicts and not as_given:
        which = f" ({conflicts:,} with another level; a checked row stands, or else the first)"
    sentences = {
        "unsorted": f"{'Kept' if as_given else 'Sorted'} {rows['unsorted']} out of time order.",
        "repeated": f"{verb} {rows['repeated']} with a repeated time{which}.",
        "undated": f"{verb} {rows['undated']} with no time.",
    }
    return [sentence for name, sentence in sentences.items() if counts[name]]
