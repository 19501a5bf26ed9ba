import json

import numpy as np
import pandas as pd
import pytest

from marigraph.cleaning.paper import clean_as_published
from marigraph_core.errors import InputError
from support import run


@pytest.fixture(scope="module")
def archive():
    """Three years of a tideless sea. Every source is far from Gaussian, as FastICA needs."""
    rng, times = np.random.default_rng(0), pd.date_range("2017", "2020", freq="2h", tz="UTC", inclusive="left")
    count = len(times)
    table = pd.DataFrame(
        {
            "sea": 0.05 * np.sin(np.arange(count) / 11),
            "pressure": 1013 + rng.uniform(-12, 12, count),
            "wind_speed": rng.uniform(0, 10, count),
            "air_temperature": 12 - 10 * np.cos(2 * np.pi * (times.day_of_year - 15) / 365.25),
        },
        times.rename("time"),
    )
    table["level"] = table.sea - 7 - 0.002 * (table.pressure - 1013) + 0.003 * table.wind_speed
    table["level"] += 0.002 * table.air_temperature
    return table


@pytest.mark.parametrize("contrast", ["tanh", "gauss"])
@pytest.mark.parametrize("seed", range(3))
def test_each_stage_takes_out_only_its_input(archive, contrast, seed):
    result = clean_as_published(archive, contrast, seed)
    found = [stage.coefficient for stage in result.stages.values()]
    np.testing.assert_allclose(found, [-0.002, 0.003, 0.002], rtol=0.15)
    assert (result.levels.level_filtered - archive.sea).std() < 0.004
    assert result.levels.level_filtered.mean() == pytest.approx(archive.level.mean(), abs=0.001)
    assert result.notes == []


@pytest.fixture(scope="module")
def result(archive):
    return clean_as_published(archive)


def test_the_table_by_stage_shows_the_spread_falling(archive, result):
    stages = result.by_stage
    assert stages.sd.is_monotonic_decreasing
    assert stages.air_temperature["measured"] == pytest.approx(archive.level.corr(archive.air_temperature))
    assert abs(stages.air_temperature["air_temperature"]) < 0.03


def test_the_table_by_season_shows_the_seasons_evened(archive, result):
    seasons = result.by_season
    winter = archive.level[archive.index.month.isin([12, 1, 2])]
    assert seasons.deviation_before["Dec-Feb"] == pytest.approx(winter.mean() - archive.level.mean())
    assert seasons.deviation_after.abs().max() < 0.1 * seasons.deviation_before.abs().max()


def test_spikes_are_replaced_from_the_same_month_of_other_years(archive):
    spikes = np.arange(50, len(archive), 400)
    table = archive.copy()
    table.iloc[spikes, table.columns.get_loc("level")] += np.resize([30, -0.6, 1], len(spikes))
    levels = clean_as_published(table).levels
    np.testing.assert_array_equal(np.flatnonzero(levels.flag == 4), spikes)
    assert levels.level.iloc[spikes].isna().all()
    assert (levels.after_pca - archive.level).abs().max() < 0.15


def test_what_cannot_be_done_is_said(archive):
    table = archive[:"2017-12-31"].drop(columns="wind_speed").assign(pressure=1000.0)
    table.loc["2017-05", "level"] = np.nan
    result = clean_as_published(table)
    assert list(result.stages) == ["air_temperature"]
    assert set(result.levels.flag) == {2, 9}
    assert result.levels.level_filtered.isna().equals(table.level.isna())
    assert [note.split()[2] for note in result.notes] == ["the", "for", "for"]


def test_a_short_record_is_refused(archive):
    with pytest.raises(InputError, match="at least 100 levels"):
        clean_as_published(archive[:50])


@pytest.fixture(scope="module")
def command_output(archive, tmp_path_factory):
    """The folder that the command wrote in, and what it printed."""
    folder = tmp_path_factory.mktemp("paper")
    archive.drop(columns="sea").round(4).assign(station="Pier <1>").to_csv(folder / "in.csv")
    outputs = ["-o", folder / "out.csv", "--plot", folder / "paper.svg", "--report", folder / "paper.html"]
    done = run("marigraph", "clean", folder / "in.csv", "--method", "paper", "--contrast", "gauss", "--json", *outputs)
    assert done.returncode == 0, done.stderr
    return folder, json.loads(done.stdout)


def test_the_commands_tables_describe_the_levels_that_it_writes(archive, command_output):
    folder, tables = command_output
    written = pd.read_csv(folder / "out.csv")
    assert len(written) == len(archive)
    assert tables["by_stage"][-1]["sd"] == pytest.approx(written.level_filtered.std(), abs=1e-4)
    assert [row["season"] for row in tables["by_season"]] == ["Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov"]


@pytest.mark.parametrize("title", ["PCA error correction", "stage: wind speed", "After FastICA"])
def test_the_plot_has_the_papers_figures(command_output, title):
    assert title in (command_output[0] / "paper.svg").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "Input: in.csv",
        "Place: Pier &lt;1&gt;",
        "Period: 2017-01-01",
        "the gauss contrast",
        "Made on 20",
        "mm/hPa",
        "<img",
    ],
)
def test_the_report_says_what_was_done(command_output, text):
    assert text in (command_output[0] / "paper.html").read_text()
