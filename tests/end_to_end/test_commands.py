"""What holds for every command of both programs."""

import subprocess
import sys

import pytest

from support import run

HEAVY = ("numpy", "pandas", "pydantic", "scipy", "matplotlib", "torch")
EVERY_HELP = f"""
import sys, click
from marigraph_core.commands import Commands
group = Commands(sys.argv[1], "", "")
context = click.Context(group)
for name in group.list_commands(context):
    command = group.get_command(context, name)
    assert "Example" in command.get_help(click.Context(command, context)), name
    assert not set({HEAVY}) & set(sys.modules), name
"""


@pytest.mark.parametrize("package", ["marigraph.cli", "marigraph_gauge.cli"])
def test_help_has_an_example_and_imports_nothing_heavy(package):
    done = subprocess.run([sys.executable, "-c", EVERY_HELP, package], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "marigraph clean {} -o {out}",
        "marigraph tides {} --latitude 44",
        "marigraph predict {} -o {out}",
        "marigraph forecast {} --latitude 44 -o {out}",
        "marigraph trend {} -o {out}",
        "marigraph land-motion {}",
        "marigraph serve -c {}",
        "marigraph-gauge replay --sensor-height 5 {} -o {out}",
        "marigraph-gauge run -c {}",
    ],
)
@pytest.mark.parametrize("content", [b"", bytes(range(256)) * 40], ids=["empty", "binary"])
def test_a_useless_file_gets_one_sentence_and_leaves_no_output(tmp_path, command, content):
    (source := tmp_path / "input.csv").write_bytes(content)
    done = run(*command.format(source, out=tmp_path / "out.csv").split())
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert "input.csv" in done.stderr
    assert list(tmp_path.iterdir()) == [source]
