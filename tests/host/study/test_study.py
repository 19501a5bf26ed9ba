import subprocess
import sys
import tomllib
from contextlib import ExitStack
from html import unescape

import numpy as np
import pandas as pd
import pytest

from marigraph.study import Recipe, Split, Station, run_study
from marigraph.study.learners import TITLES
from marigraph.study.recipe import RECIPES
from marigraph.study.steps import stepped
from marigraph_core.errors import InputError
from study_support import hourly_station, monthly_station, small_recipe, spoiled_after
from support import BIN, Process, free_port, listening, wait_for

LINEAR = small_recipe("svmd-cnn-bilstm", {"models": ["mlr"], "decomposition.modes": 16})
TWO_STATIONS = [Station("East", monthly_station()), Station("West", monthly_station(seed=1))]


def forecasts(recipe, table, **options):
    return run_study(recipe, Station("Quay", table, 45), jobs=1, **options).stations[0].forecasts


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("changes", [{}, {"lead": 3, "remove_tide": True, "lags": "pacf", "scaling": "min-max"}])
def test_no_causal_forecast_changes_with_what_comes_after_its_issue(name, changes):
    pytest.importorskip("torch")
    recipe = small_recipe(name, changes | {"models": ["mlr"] if changes else list(TITLES), "limits.training": 60})
    table = hourly_station(500) if recipe.step == "hour" else monthly_station()
    table.iloc[-20:-10, 1:] = np.nan  # the weather's gap is open at the issue time
    table.iloc[-18:-16, 0] = np.nan
    other = spoiled_after(table, table.index[-15])
    other.iloc[-14:-11, 0] = 9.0  # levels to forecast, so that the last issues are scored
    whole, spoiled = (forecasts(recipe, each).drop(columns="observed") for each in (table, other))
    issued = np.flatnonzero(whole.index <= stepped(table, recipe.step).index[-15 + recipe.lead])
    assert len(issued) > 25 and whole.notna().all(axis=None)
    pd.testing.assert_frame_equal(whole.iloc[issued], spoiled.iloc[issued], atol=1e-6, rtol=0)
    assert not np.isclose(whole.iloc[-1, 0], spoiled.iloc[-1, 0])


def test_as_published_sees_the_future_and_is_labelled():
    table = monthly_station()
    causal, published = forecasts(LINEAR, table), forecasts(LINEAR, table, as_published=True)
    name = "SVMD-MLR (as published: not achievable live)"
    assert (published[name] - published.observed).std() < 0.3 * (causal["SVMD-MLR"] - causal.observed).std()
    spoiled = forecasts(LINEAR, spoiled_after(table, table.index[-5]), as_published=True)
    assert not np.allclose(spoiled[name][:30], published[name][:30], atol=1e-4)


def test_a_stations_own_days_and_land_motion_are_used():
    split = Split(train_end="2003-12-31", validation_end="2004-12-31", test_end="2008-12-31")
    sinking = Station("Sinking", monthly_station(), land_motion=-10, split=split)
    observed = run_study(LINEAR, sinking, jobs=1).stations[0].forecasts.observed
    relative = monthly_station().level["2005":"2008"].to_numpy()
    assert observed.to_numpy() - relative == pytest.approx(-0.010 * np.arange(180, 228) / 12, abs=1e-4)


def test_grid_search_tests_the_point_that_validates_best():
    pytest.importorskip("torch")
    recipe = LINEAR.changed({"models": ["cnn-bilstm"], "grid": {"learning_rate": [1e-9, 0.02]}, "network.epochs": 8})
    searched = run_study(recipe, TWO_STATIONS[0], grid_search=True, jobs=1).stations[0]
    best = searched.searches["SVMD-CNN-BiLSTM"].set_index("learning_rate").rmse.idxmin()
    assert best == 0.02
    pd.testing.assert_frame_equal(searched.forecasts, forecasts(recipe.at({"learning_rate": best}), monthly_station()))


def test_an_interrupted_study_resumes_and_other_data_start_afresh(tmp_path):
    def interrupt(steps=1, total=None):
        if len(list(tmp_path.iterdir())) == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(LINEAR, TWO_STATIONS, work=tmp_path, jobs=1, advance=interrupt)
    min(tmp_path.iterdir()).write_bytes(b"damaged")
    counts = []
    resumed = run_study(
        LINEAR, TWO_STATIONS, work=tmp_path, jobs=1, advance=lambda steps, total=0: counts.append(steps - total)
    )
    assert resumed.reused == 4
    assert sum(counts) == 0  # the bar ends full
    pd.testing.assert_frame_equal(resumed.forecasts(), run_study(LINEAR, TWO_STATIONS, jobs=1).forecasts())
    assert run_study(LINEAR, Station("East", monthly_station(seed=5)), work=tmp_path, jobs=1).reused == 0


def test_two_processes_give_the_same_study():
    here, spread = (run_study(LINEAR, TWO_STATIONS, jobs=jobs).forecasts() for jobs in (1, 2))
    pd.testing.assert_frame_equal(here, spread)


def test_a_cluster_of_two_workers_gives_the_same_study(tmp_path):
    distributed = pytest.importorskip("distributed")
    port, local = free_port(), ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    address = f"tcp://127.0.0.1:{port}"
    worker = ["worker", address, *local, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path]
    with ExitStack() as running:
        running.enter_context(Process(tmp_path / "log", BIN / "dask", "scheduler", *local, "--port", port))
        wait_for(lambda: listening(port), 200)
        for _ in range(2):
            running.enter_context(Process(tmp_path / "log", BIN / "dask", *worker))
        with distributed.Client(address, set_as_default=False) as watcher:
            watcher.wait_for_workers(2, timeout=200)
            study = run_study(LINEAR, TWO_STATIONS, scheduler=address)
            # Which worker gets a job is the scheduler's choice, and a starved one may get none.
            assert sum(watcher.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 2
    pd.testing.assert_frame_equal(study.forecasts(), run_study(LINEAR, TWO_STATIONS, jobs=1).forecasts())


def test_the_report_stands_alone_escapes_names_and_owns_up_to_caps(tmp_path):
    recipe = small_recipe("svmd-boruta-bilstm", {"models": ["svr"], "limits.svr": 50})
    study = run_study(recipe, Station("<script>Quay</script>", hourly_station(), 45), as_published=True, jobs=1)
    study.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;Quay" in page
    assert page.count("<img") == page.count('src="data:image/png') == 7 and "http://" not in page
    assert "SVR was capped at 50 training rows" in page and "150 of 539 were drawn" in page
    assert page.count("SVMD-Boruta-SVR") == page.count("SVMD-Boruta-SVR (as published: not achievable live)") > 0
    assert Recipe.model_validate(tomllib.loads(unescape(page.split("<pre>")[1].split("</pre>")[0]))) == recipe


def test_the_report_says_which_model_is_better_and_gives_no_rate_for_a_few_years(tmp_path):
    def page(months):
        recipe = LINEAR.changed({"decomposition.window": 25, "split.train": 0.65, "split.validation": 0.15})
        study = run_study(recipe, Station("Quay", monthly_station().iloc[:months]), as_published=True, jobs=1)
        study.write_report(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text()

    long, short = page(None), page(54)
    assert "SVMD-MLR (as published: not achievable live) is significantly better than “Seasons" in long
    assert "95% interval" in long and "95% interval" not in short and "too short for a trend" in short


@pytest.mark.parametrize(
    ("station", "cause"),
    [
        (Station("Quay", hourly_station(40), 45), "Quay: The training period has only"),
        (Station("Quay", hourly_station()), "--latitude"),
        (Station("Quay", hourly_station().assign(level=2.0), 45), "never changes"),
        (Station("Quay", monthly_station(), 45), "more than an hour apart"),
    ],
)
def test_a_record_that_cannot_be_studied_is_refused(station, cause):
    with pytest.raises(InputError, match=cause):
        run_study("mvmd-cnn-bilstm", station)


def test_only_the_networks_need_pytorch():
    script = """
import sys
sys.modules["torch"] = None
import marigraph.study.hybrid, marigraph.study.page
from marigraph.study import *
"""
    subprocess.run([sys.executable, "-c", script], check=True)
