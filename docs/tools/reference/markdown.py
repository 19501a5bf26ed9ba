"""Small pieces of Markdown."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table without its empty columns, or nothing if it has no rows."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    if not columns:
        return ""
    lines = ["| " + " | ".join(map(_cell, row)) + " |" for row in zip(*columns, strict=True)]
    lines.insert(1, "|---" * len(columns) + "|")
    return "\n".join(lines)


def link(text: str, heading: str) -> str:
    """Return a link to a heading of the same page."""
    anchor = "".join(each for each in heading.lower() if each.isalnum() or each in " -_").replace(" ", "-")
    return f"[{text}](#{anchor})"


def limits(lowest: float | None, highest: float | None) -> str:
    """Describe a range. An end that is only a guard against absurd numbers is left out."""
    absurd = 1e9
    has_lowest = lowest is not None and abs(lowest) < absurd
    has_highest = highest is not None and abs(highest) < absurd
    if has_lowest and has_highest:
        return f"{lowest:,.10g} to {highest:,.10g}"
    if has_lowest:
        return f"from {lowest:,.10g}"
    return f"up to {highest:,.10g}" if has_highest else ""


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")
