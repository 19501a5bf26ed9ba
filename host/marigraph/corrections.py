"""The list of corrections that a person edits, and its effect on levels.

    action,since,until,add,note
    time,2021-04-10T01:00:00Z,2021-05-24T01:00:00Z,-3600,The logger kept summer time
    shift,2023-02-12T00:00:00Z,,-0.15,The sensor slipped

Periods are in the times as they were recorded, before any `time` correction, so the order of the lines does not matter.
"""

from __future__ import annotations

import csv
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import NDArray

from marigraph.text import counted, listed, printable, quoted
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file
from marigraph_core.quality import Flag, Reason
from marigraph_core.times import TimeError, TimeReader
from marigraph_core.units import NANOSECONDS_PER_SECOND, SECONDS_PER_YEAR

if TYPE_CHECKING:  # the store uses `adjustments`, and should not wait for pandas to load
    import pandas as pd

Floats = NDArray[np.float64]
Action = Literal["time", "shift", "drift", "reject"]

COLUMNS = ("action", "since", "until", "add", "note")
LARGEST_LIST_BYTES = 10**6
LARGEST_SHIFT_M = 1e4
LARGEST_TIME_SHIFT_S = 30 * SECONDS_PER_YEAR  # a GPS week number that rolls over is 19.6 years out
LEVEL_DECIMALS = 7  # so that 1.404 - 0.15 is written as 1.254
INSTRUCTIONS = """\
# Marigraph corrections, format 1. Edit this list, then give it to any command with --corrections.
# A line that starts with # does nothing. Times are as recorded, in UTC; until is left out; an empty time is open.
#   time    adds seconds to the times         drift   adds metres, from 0 at since to the full amount at until
#   shift   adds metres to the levels         reject  empties the levels
"""


@dataclass(frozen=True)
class Correction:
    """One line of the list.

    Attributes:
        action: "time" moves the rows, "shift" and "drift" move their levels, and "reject" empties them.
        since: The period's start as a Unix time, or minus infinity.
        until: Its end, which is left out, or infinity.
        add: Seconds for "time", and metres for "shift". A "drift" grows from 0 at `since` to this at `until`.
        note: The reason, in the user's words.

    Raises:
        InputError: If these do not make a correction.
    """

    action: Action
    since: float = -math.inf
    until: float = math.inf
    add: float = 0.0
    note: str = ""

    def __post_init__(self) -> None:
        if self.action not in get_args(Action):
            raise InputError(f"The action {quoted(self.action)} is unknown: give {listed(get_args(Action), 'or')}.")
        if not self.since < self.until:
            raise InputError("A correction must end after it starts: check since and until.")
        if self.action == "drift" and not math.isfinite(self.until - self.since):
            raise InputError("A drift needs both ends of its period: give since and until.")
        if self.action == "reject" and self.add:
            raise InputError("A rejection adds nothing: leave add empty.")
        largest = LARGEST_TIME_SHIFT_S if self.action == "time" else LARGEST_SHIFT_M
        if self.action != "reject" and not 0 < abs(self.add) <= largest:
            unit = "seconds" if self.action == "time" else "metres"
            raise InputError(f"A {self.action} correction cannot add {self.add:g}: give the {unit} to add.")

    def cells(self) -> list[str]:
        """Return its line in the list, as one text for each of `COLUMNS`."""
        amount = "" if self.action == "reject" else f"{self.add:.10g}"
        return [self.action, _time_text(self.since), _time_text(self.until), amount, printable(self.note)]


class Adjustments(NamedTuple):
    """What a list does to each row."""

    time_s: Floats
    level_m: Floats
    rejected: NDArray[np.bool_]


def adjustments(times: Floats, corrections: Iterable[Correction]) -> Adjustments:
    """Sum the corrections for rows at these recorded Unix times. Overlapping corrections add up."""
    result = Adjustments(np.zeros(len(times)), np.zeros(len(times)), np.zeros(len(times), bool))
    for correction in corrections:
        inside = (times >= correction.since) & (times < correction.until)
        if correction.action == "time":
            result.time_s[inside] += correction.add
        elif correction.action == "shift":
            result.level_m[inside] += correction.add
        elif correction.action == "drift":
            elapsed_share = (times[inside] - correction.since) / (correction.until - correction.since)
            result.level_m[inside] += correction.add * elapsed_share
        else:
            result.rejected[inside] = True
    return result


def apply_corrections(table: pd.DataFrame, corrections: str | os.PathLike[str] | Iterable[Correction]) -> pd.DataFrame:
    """Return corrected levels, row for row. After a `time` correction the rows may need sorting.

    The result records what was done. `level_raw` keeps the level as it was read, `level_correction` and
    `time_correction` hold the metres and seconds that were added, and `.attrs["corrections"]` holds the list.
    A rejected level has flag 4 and the reason `operator`.

    Args:
        table: Levels in metres, indexed by UTC time.
        corrections: The list, or its file.

    Raises:
        InputError: If the list cannot be read, or if the table shows that it has been applied already.
    """
    import pandas as pd

    is_file = isinstance(corrections, str | os.PathLike)
    entries = read_corrections(corrections) if isinstance(corrections, str | os.PathLike) else list(corrections)
    if not entries:
        return table
    index = pd.DatetimeIndex(table.index)
    times = (index.to_numpy("M8[ns]") - np.datetime64(0, "ns")) / np.timedelta64(1, "s")
    _refuse_second_application(table, times, entries)
    time_s, level_m, rejected = adjustments(times, entries)

    result = table.copy()
    result["level_raw"] = table["level_raw"].fillna(table["level"]) if "level_raw" in table else table["level"]
    for name in {"level", "level_filtered"} & set(table.columns):
        result[name] = (table[name] + level_m).round(LEVEL_DECIMALS).mask(rejected)
    if level_m.any():
        result["level_correction"] = (_recorded(table, "level_correction") + level_m).round(LEVEL_DECIMALS)
    if time_s.any():
        result["time_correction"] = _recorded(table, "time_correction") + time_s
        result.index = (index + (time_s * NANOSECONDS_PER_SECOND).round().astype("m8[ns]")).rename(index.name)
    _flag_rejected(result, rejected & result["level_raw"].notna().to_numpy())

    changed = int(np.count_nonzero((time_s != 0) | (level_m != 0) | rejected))
    source = f" from {corrections}" if is_file else ""
    note = f"Applied {counted(len(entries), 'correction')}{source} to {counted(changed, 'row')}."
    lines = [table.attrs.get("corrections"), *(",".join(entry.cells()) for entry in entries)]
    result.attrs["corrections"] = "\n".join(filter(None, lines))
    result.attrs["notes"] = [*table.attrs.get("notes", []), note]
    return result


def read_corrections(path: str | os.PathLike[str]) -> list[Correction]:
    """Read a list, also as a spreadsheet saves it. Raise InputError, with the line, if one cannot be used."""
    path = Path(path)
    try:
        if path.stat().st_size > LARGEST_LIST_BYTES:
            raise InputError(f"{path} is too large for a list of corrections: give one of at most 1 MB.")
        lines = _logical_lines(path.read_text("utf-8-sig", errors="replace"))
        names, rows = _rows(path, lines)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}): check its name and permissions.") from error
    except csv.Error as error:
        raise InputError(f"{path} is not CSV ({error}): save it again as CSV.") from error
    all_times = [row.get(name, "") for row in rows.values() for name in ("since", "until")]
    corrections = []
    for number, row in rows.items():
        try:
            if len(row) > len(names):
                raise InputError("There are more cells than headings: put any cell with a comma in quotation marks.")
            corrections.append(_correction(row, TimeReader(whole_column=lambda: all_times)))
        except InputError as error:
            problem = str(error)
            raise InputError(f"In line {number} of {path}, {problem[0].lower()}{problem[1:]}") from None
    return corrections


def write_corrections(
    corrections: Iterable[Correction], path: str | os.PathLike[str], *, disabled: Iterable[Correction] = ()
) -> None:
    """Write a list, with instructions at its top. The `disabled` ones are comments, for a person to enable."""
    with whole_file(Path(path)) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(INSTRUCTIONS)
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        writer.writerows(_spreadsheet_safe(correction.cells()) for correction in corrections)
        for correction in disabled:
            file.write("# ")
            writer.writerow(_spreadsheet_safe(correction.cells()))


def _spreadsheet_safe(cells: list[str]) -> list[str]:
    """A spreadsheet would run a note that starts like a formula."""
    *others, note = cells
    return [*others, f"'{note}" if note.startswith(tuple("=+-@")) else note]


def _has_open_cell(line: str) -> bool:
    return line.count('"') % 2 == 1 and not line.lstrip().startswith("#") and bool(re.search(r'[,;\t|] *"', line))


def _logical_lines(text: str) -> dict[int, str]:
    """Return the lines by their numbers, with a quoted note that holds line breaks joined into one."""
    lines: dict[int, str] = {}
    last = 0
    for number, line in enumerate(text.splitlines(), 1):
        if last and _has_open_cell(lines[last]):
            lines[last] += f" {line}"
        else:
            lines[number] = line
            last = number
    if last and _has_open_cell(lines[last]):
        raise csv.Error(f"the quotation in line {last} is never closed")
    return lines


def _rows(path: Path, lines: dict[int, str]) -> tuple[list[str], dict[int, dict[str, str]]]:
    """Return the headings, and each row's cells by its line's number. Cells with no heading are numbered."""
    names: list[str] = []
    separator = ","
    rows = {}
    for number, line in lines.items():
        if line.lstrip('" ').startswith("#"):
            continue
        for candidate in separator if names else ",;\t|":
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=candidate, skipinitialspace=True), [])]
            if names and any(cells):
                surplus = {str(place): cell for place, cell in enumerate(cells[len(names) :]) if cell}
                rows[number] = dict(zip(names, cells, strict=False)) | surplus
            elif not names and {"action", "since", "until"} <= {cell.lower() for cell in cells}:
                names = [cell.lower() or f"unnamed {place}" for place, cell in enumerate(cells)]
                separator = candidate
                break
    if not names:
        raise InputError(f"{path} is not a list of corrections: give it the header {','.join(COLUMNS)}.")
    return names, rows


def _correction(row: dict[str, str], reader: TimeReader) -> Correction:
    amount = row.get("add", "")
    action = cast(Action, row.get("action", "").lower())
    if action == "time" and re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", amount):
        raise InputError(f"{quoted(amount)} could be thousands of seconds or a fraction: write it like 3600 or 3.6.")
    try:
        add = float(amount.replace(",", ".").replace("−", "-") or 0)
    except ValueError:
        raise InputError(f"{quoted(amount)} is not a number: give seconds or metres, with no unit.") from None
    since = _unix_time(row.get("since", ""), reader, default=-math.inf)
    until = _unix_time(row.get("until", ""), reader, default=math.inf)
    return Correction(action, since, until, add, row.get("note", ""))


def _unix_time(text: str, reader: TimeReader, default: float) -> float:
    if not text:
        return default
    try:
        # The reader would take a month for its middle, which is right for a mean but not for the end of a period.
        if len(text) < len("1/1/2020"):
            raise TimeError
        return reader.read(text)
    except TimeError:
        raise InputError(f"{quoted(text)} is unclear as a time: write it like 2024-03-01T12:00Z.") from None


def _time_text(unix_time: float) -> str:
    if math.isinf(unix_time):
        return ""
    return datetime.fromtimestamp(unix_time, UTC).isoformat().replace("+00:00", "Z")


def _recorded(table: pd.DataFrame, column: str) -> Floats:
    """Return what earlier corrections added to each row."""
    return np.nan_to_num(table[column].to_numpy(float)) if column in table else np.zeros(len(table))


def _refuse_second_application(table: pd.DataFrame, times: Floats, corrections: list[Correction]) -> None:
    earlier_time_s = _recorded(table, "time_correction")
    earlier_level_m = _recorded(table, "level_correction")
    if not (earlier_time_s.any() or earlier_level_m.any()):
        return
    # The list may have grown since, so each line is compared as well as the whole.
    for part in [corrections, *([correction] for correction in corrections)]:
        time_s, level_m, _ = adjustments(times - earlier_time_s, part)
        for added, earlier in ((time_s, earlier_time_s), (level_m, earlier_level_m)):
            changed = added != 0
            if changed.any() and np.allclose(added[changed], earlier[changed], atol=1e-6):
                raise InputError(
                    "These levels already have some of these corrections: "
                    "give the original files, or leave out `corrections`."
                )


def _flag_rejected(table: pd.DataFrame, rejected: NDArray[np.bool_]) -> None:
    if not rejected.any():
        return
    if "flag" not in table:
        table["flag"] = np.where(table["level"].isna(), Flag.MISSING, Flag.NOT_EVALUATED).astype(np.int8)
    reasons = table["reason"].to_numpy(object) if "reason" in table else np.full(len(table), None)
    table["flag"] = table["flag"].mask(rejected, Flag.REJECTED.value)
    table["reason"] = np.where(rejected, np.array(Reason.OPERATOR.label, object), reasons)
