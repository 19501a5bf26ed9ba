import re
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
from marigraph.study.steps import resample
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
    issued = np.flatnonzero(whole.index <= resample(table, recipe.step).index[-15 + recipe.lead])
    assert len(issued) > 25 and whole.notna().all(axis=None)
    pd.testing.assert_frame_equal(whole.iloc[issued], spoiled.iloc[issued], atol=1e-6, rtol=0)
    assert not np.isclose(whole.iloc[-1, 0], spoiled.iloc[-1, 0])


PUBLISHED_NAME = "SVMD-MLR (as published: not achievable live)"


def test_as_published_errs_far_less_than_a_causal_study():
    causal = forecasts(LINEAR, monthly_station())
    published = forecasts(LINEAR, monthly_station(), as_published=True)
    assert (published[PUBLISHED_NAME] - published.observed).std() < 0.3 * (causal["SVMD-MLR"] - causal.observed).std()


def test_as_published_depends_on_the_future():
    table = monthly_station()
    published = forecasts(LINEAR, table, as_published=True)
    spoiled = forecasts(LINEAR, spoiled_after(table, table.index[-5]), as_published=True)
    assert not np.allclose(spoiled[PUBLISHED_NAME][:30], published[PUBLISHED_NAME][:30], atol=1e-4)


def observed_in_test(land_motion):
    split = Split(train_end="2003-12-31", validation_end="2004-12-31", test_end="2008-12-31")
    station = Station("Quay", monthly_station(), land_motion=land_motion, split=split)
    return run_study(LINEAR, station, jobs=1).stations[0].forecasts.observed.to_numpy()


def test_a_stations_own_days_are_used():
    assert observed_in_test(0) == pytest.approx(monthly_station().level["2005":"2008"].to_numpy(), abs=1e-4)


def test_a_stations_own_land_motion_is_used():
    relative = monthly_station().level["2005":"2008"].to_numpy()
    assert observed_in_test(-10) - relative == pytest.approx(-0.010 * np.arange(180, 228) / 12, abs=1e-4)


def test_grid_search_tests_the_point_that_validates_best():
    pytest.importorskip("torch")
    recipe = LINEAR.changed({"models": ["cnn-bilstm"], "grid": {"learning_rate": [1e-9, 0.02]}, "network.epochs": 8})
    searched = run_study(recipe, TWO_STATIONS[0], grid_search=True, jobs=1).stations[0]
    best = searched.searches["SVMD-CNN-BiLSTM"].set_index("learning_rate").rmse.idxmin()
    assert best == 0.02
    pd.testing.assert_frame_equal(
        searched.forecasts, forecasts(recipe.at_grid_point({"learning_rate": best}), monthly_station())
    )


def test_an_interrupted_study_resumes(tmp_path):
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


def test_results_for_other_data_are_not_reused(tmp_path):
    run_study(LINEAR, TWO_STATIONS[0], work=tmp_path, jobs=1)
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


REPORTED = small_recipe("svmd-boruta-bilstm", {"models": ["svr"], "limits.svr": 50})


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    station = Station("<script>Quay</script>", hourly_station(), 45)
    run_study(REPORTED, station, as_published=True, jobs=1).write_report(path)
    return path.read_text()


def test_the_report_escapes_names(page):
    assert "<script" not in page
    assert "&lt;script&gt;Quay" in page


def test_the_report_needs_no_other_file(page):
    assert page.count("<img") == page.count('src="data:image/png') == 7
    assert "http://" not in page


@pytest.mark.parametrize(
    "text",
    ["SVR was capped at 50 training rows", "150 of 539 were drawn", "latitude 45.00°", "2020-01-01 to 2020-02-07"],
)
def test_the_report_states(page, text):
    assert text in page


def test_the_report_is_dated(page):
    assert re.search(r"Made on \d{4}-\d\d-\d\d at \d\d:\d\d UTC", page)


def test_the_report_labels_every_result_that_saw_the_future(page):
    assert page.count("SVMD-Boruta-SVR") == page.count("SVMD-Boruta-SVR (as published: not achievable live)") > 0


def test_the_report_ends_with_its_recipe(page):
    assert Recipe.model_validate(tomllib.loads(unescape(page.split("<pre>")[1].split("</pre>")[0]))) == REPORTED


@pytest.mark.parametrize(
    ("months", "present", "absent"),
    [
        (240, "not achievable live) is significantly better than “Seasons", "too short for a trend"),
        (54, "too short for a trend", "95% interval"),
    ],
)
def test_the_report_claims_what_the_record_is_long_enough_for(tmp_path, months, present, absent):
    recipe = LINEAR.changed({"decomposition.window": 25, "split.train": 0.65, "split.validation": 0.15})
    study = run_study(recipe, Station("Quay", monthly_station().iloc[:months]), as_published=True, jobs=1)
    study.write_report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert present in text
    assert absent not in text
    assert ("95% interval" in text) == (months == 240)


@pytest.mark.parametrize(
    ("station", "cause"),
    [
        (Station("Quay", hourly_station(40), 45), "Quay: The training period has only"),
        (Station("Quay", hourly_station()), "`latitude`"),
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
import marigraph.study.hybrid, marigraph.study.report
from marigraph.study import *
"""
    subprocess.run([sys.executable, "-c", script], check=True)
