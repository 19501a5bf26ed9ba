"""A page for a command line, from its Click commands."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator

import click

from marigraph_core.commands import Commands
from reference.markdown import limits, link, table

# The options of the file reader are listed once. This command has all of them, and `--unit` marks a command that reads.
READING_HEADING = "Options for reading files"
READING_OPTIONS = """--since --until --corrections --unit --timezone --date-order --column --sheet --missing
    --sensor-height --weather --weather-units --weather-timezone""".split()

Row = tuple[str, str]


def page(program: str, package: str) -> Iterator[str]:
    """Describe every command of a program."""
    commands = dict(_walk(program, Commands(package, "", "")))
    rows = {name: _option_rows(command) for name, command in commands.items()}
    counts = Counter(row for each in rows.values() for row in each)
    shared = [row for row, count in counts.items() if count > 2 and _flag(row) in READING_OPTIONS]

    yield f"# The `{program}` command"
    yield "Every command also takes `--help`. Bad input ends it with one sentence and a status that is not 0."
    top_level = {name: command for name, command in commands.items() if name.count(" ") == 1}
    summaries = [(link(name.split()[1], name), _paragraphs(each.help)[0]) for name, each in top_level.items()]
    yield table(["Command", "Does"], summaries)
    for name, command in commands.items():
        yield f"{'#' * len(name.split())} {name}"
        yield from _paragraphs(command.help)
        arguments = " ".join(command.collect_usage_pieces(click.Context(command)))
        yield f"Usage: `{name} {arguments}`"
        reads_files = sum(row in shared for row in rows[name]) > len(READING_OPTIONS) / 2
        yield table(["Option", "Does"], [row for row in rows[name] if not (reads_files and row in shared)])
        if reads_files:
            yield f"It also takes the {link('options for reading files', READING_HEADING)}."
        if command.epilog:
            examples = re.sub(r"\x08|Examples?:", "", command.epilog).strip().splitlines()
            yield "\n".join(["```text", *(line.strip() for line in examples), "```"])
    if shared:
        yield f"## {READING_HEADING}"
        yield "[Files](../files.md) says when each is needed."
        yield table(["Option", "Does"], shared)


def _walk(name: str, group: click.Group) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for word in group.list_commands(context):
        command = group.get_command(context, word)
        yield f"{name} {word}", command
        if isinstance(command, click.Group):
            yield from _walk(f"{name} {word}", command)


def _paragraphs(text: str | None) -> list[str]:
    return inspect.cleandoc(text or "").replace("\x08", "").split("\n\n")


def _flag(row: Row) -> str:
    return row[0].strip("`").split()[0]


def _option_rows(command: click.Command) -> list[Row]:
    context = click.Context(command)
    rows = []
    for option in command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            usage, text = record
            if isinstance(option.type, click.IntRange | click.FloatRange):
                # Click writes a range as a formula, which Markdown would take for HTML.
                text = re.sub(r"[-\d.e+]*(?:<=?)?x[<>]=?[-\d.e+]+", limits(option.type.min, option.type.max), text)
            rows.append((f"`{usage.replace(' RANGE', '')}`", text.replace("[]", "")))
    return rows
