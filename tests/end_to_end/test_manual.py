"""The manual's Python runs as it is printed, its references are up to date, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from marigraph.formats import write
from tides_support import sea, weather

ROOT = Path(__file__).parents[2]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Made-up files under the names that the manual uses."""
    monkeypatch.chdir(tmp_path)
    hours = pd.date_range("2025-11-15", "2026-01-10", freq="h", tz="UTC", name="time")
    levels = (sea(hours) + weather(len(hours), 1, 0.02)).round(3).to_frame("level")
    levels["pressure"] = (1013 + weather(len(hours), 2, 3)).round(1)
    write(levels, "levels.csv")
    write(levels.level * 0.9, "neighbour.csv")
    write(levels[:"2025"], "2025.csv")
    write(levels["2026":], "2026.csv")
    months = pd.date_range("1990-01-01", periods=400, freq="MS", name="time")
    write(pd.Series(7 + np.arange(400) / 4000 + weather(400, 3, 0.02), months).round(3), "monthly.csv")


@pytest.mark.parametrize("page", ["python", "files", "cleaning", "review", "tides", "forecast", "trends", "simulator"])
def test_a_pages_examples_run(files, page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    assert examples
    names = {}
    for example in examples:
        exec(compile(example, f"docs/{page}.md", "exec"), names)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    return {
        re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in re.findall(r"(?m)^#+ (.+)", prose(page))
    }


def test_every_link_within_the_project_resolves():
    broken = []
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))):
        for link in re.findall(r"(?:\]\(|(?:src|href)=\")(?![a-z]+:)([^)\"\s]+)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken, "\n".join(broken)


def test_the_references_are_up_to_date():
    done = subprocess.run([sys.executable, ROOT / "docs/tools/make_reference.py", "--check"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_site_builds_with_every_page_in_its_navigation(tmp_path):
    pytest.importorskip("mkdocs", reason="install the docs extra")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
