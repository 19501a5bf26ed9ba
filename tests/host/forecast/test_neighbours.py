import numpy as np
import pandas as pd
import pytest

from forecast_support import LATITUDE, coast, rmse, station, true_tide
from marigraph.forecast import backtest, forecaster, hourly_history, load, skill
from marigraph.forecast.history import HourlyArrays
from marigraph.forecast.nearby import nearby_gauges

GAUGES = coast(230, {"north": 0, "here": 6, "south": 12})
HERE = GAUGES["here"]
NORTH = GAUGES["north"]
OTHERS = {"north": NORTH, "south": GAUGES["south"], "inland": station(230, seed=5)[["level"]]}
TRAINING_H = 3600
BAND = ["level", "lower", "upper"]


def replay(neighbours, history=HERE):
    model = forecaster("default", LATITUDE)
    return backtest(model, history, HERE.index[TRAINING_H], [3, 6], neighbours=neighbours)


@pytest.fixture(scope="module")
def model():
    return forecaster("default", LATITUDE).fit(HERE.iloc[:TRAINING_H], neighbours=OTHERS)


@pytest.fixture(scope="module")
def helped():
    return replay({"north": NORTH})


@pytest.fixture(scope="module")
def alone():
    return replay({})


def error_with(model, north, is_scored=None):
    """Return the RMSE at 3 hours of the later forecasts, with no update."""
    series = model.residual_series(HourlyArrays.from_table(HERE, {} if north is None else {"north": north}))
    rows = np.arange(TRAINING_H, len(HERE) - 3)
    if is_scored is not None:
        rows = rows[is_scored[rows]]
    forecasts = model.batch(series, rows, np.zeros(len(rows), int), np.array([3])).residuals[:, 0]
    return np.sqrt(np.mean((forecasts - series.observed[rows + 3]) ** 2))


def test_only_the_gauge_that_sees_the_surge_first_is_kept(model):
    assert model.neighbours == ["north"]


def test_a_forecast_names_its_neighbours(model):
    forecast = model.predict(HERE, neighbours=OTHERS)
    assert (forecast.to_dict()["neighbours"], forecast.notes) == (["north"], ["It uses the levels at north."])


def test_a_neighbour_more_than_halves_the_error(helped, alone):
    assert rmse(helped, 3) < 0.5 * rmse(alone, 3)


def test_the_narrower_band_holds(helped):
    assert skill(helped).in_band.dropna().between(0.86, 0.95).all()


def test_a_neighbours_later_levels_change_no_earlier_forecast(helped):
    cut = HERE.index[4500]
    changed = replay({"north": NORTH.add(0.05 * (NORTH.index > cut), axis=0)})
    is_early = (helped.issued <= cut).to_numpy()
    assert changed[BAND][is_early].equals(helped[BAND][is_early])
    assert not changed[BAND].equals(helped[BAND])


@pytest.mark.parametrize("own_step", ["1h", "15min"])
def test_a_neighbours_readings_are_used_up_to_the_issue_time_but_no_further(own_step):
    def fine(table, step):
        return table.iloc[: TRAINING_H + 60].resample(step).interpolate("cubic")

    def forecasts(change_from):
        north = fine(NORTH, "15min")
        neighbours = {"north": hourly_history(north.add(0.02 * (north.index >= change_from), axis=0))}
        return replay(neighbours, hourly_history(fine(HERE, own_step))).set_index("issued").level[:cut]

    cut = HERE.index[TRAINING_H + 30]
    unchanged = forecasts(HERE.index[-1])
    assert forecasts(cut + pd.Timedelta("15min")).equals(unchanged)
    assert forecasts(cut).equals(unchanged) == (own_step == "1h")


def test_a_silent_neighbour_gives_the_forecast_of_a_model_that_never_had_one(model):
    alone = forecaster("default", LATITUDE).fit(HERE.iloc[:TRAINING_H]).predict(HERE)
    silent = model.predict(HERE, neighbours={"north": NORTH.iloc[:-100]})
    pd.testing.assert_frame_equal(silent.table, alone.table)
    assert silent.neighbours == []


def test_the_band_widens_as_a_neighbour_gets_later(model):
    tables = [
        model.predict(HERE, neighbours={"north": NORTH.iloc[: len(NORTH) - late_h]}).table for late_h in (0, 3, 99)
    ]
    widths = [(table.upper - table.lower).iloc[5] for table in tables]
    assert widths[0] < widths[1] < widths[2]


@pytest.mark.parametrize(
    "fault",
    [
        lambda level: level * 0 + 2,
        lambda level: level.shift(1),
        lambda level: level + 0.8,
        lambda level: 3.28 * level,
        lambda level: level + np.random.default_rng(0).normal(0, 0.15, len(level)),
        lambda level: level + 2 * (np.arange(len(level)) % 50 == 0),
        lambda level: level.where(np.arange(len(level)) % 3 > 0),
    ],
    ids=["stuck", "clock", "datum", "feet", "noise", "spikes", "gaps"],
)
def test_a_faulty_neighbour_is_no_worse_than_none(model, fault):
    faulty = NORTH.level.mask(NORTH.index > NORTH.index[TRAINING_H], fault(NORTH.level)).to_frame()
    assert error_with(model, faulty) < 1.02 * error_with(model, None)


@pytest.mark.parametrize(
    "fault",
    [lambda level: level - 0.25 * level.diff(), lambda level: 1.1 * level],
    ids=["15 minutes late", "10% too large"],
)
def test_a_slightly_faulty_neighbour_still_helps(model, fault):
    is_spoiled = (NORTH.index > NORTH.index[TRAINING_H]) & (np.arange(len(NORTH)) // 336 % 2 == 1)
    faulty = NORTH.level.mask(is_spoiled, fault(NORTH.level)).to_frame()
    assert error_with(model, faulty, is_spoiled) < 0.8 * error_with(model, None, is_spoiled)


def test_a_surge_that_the_tide_changes_on_its_way_is_foreseen(helped):
    tide = true_tide(HERE.index - pd.Timedelta(hours=6))
    swaying = HERE.assign(level=tide + (HERE.level - tide) * (1 + 0.7 * (tide - 2)))
    assert rmse(replay({"north": NORTH}, swaying), 3) < 1.9 * rmse(helped, 3)


def test_a_refit_does_not_learn_that_a_fault_is_usual(alone):
    is_stuck = (np.arange(len(NORTH)) > TRAINING_H) & (np.arange(len(NORTH)) // 200 % 2 == 1)
    faulty = replay({"north": NORTH.assign(level=NORTH.level.mask(is_stuck, 2))})
    while_stuck = faulty.issued.isin(NORTH.index[is_stuck])
    assert rmse(faulty[while_stuck], 3) < 1.02 * rmse(alone[while_stuck], 3)


def test_a_neighbour_that_looks_sound_but_tells_nothing_is_faded_out(model):
    another_sea = coast(230, {"other": 0}, seed=9)["other"]
    assert error_with(model, another_sea) < 1.04 * error_with(model, None)


@pytest.mark.parametrize("level", [0.0, np.nan, 1e9])
def test_a_neighbour_with_no_sea_in_it_is_not_kept(level):
    model = forecaster("default", LATITUDE).fit(HERE.iloc[:1600], neighbours={"dead": NORTH.assign(level=level)})
    assert model.neighbours == []


def test_a_saved_model_keeps_its_neighbours(model, tmp_path):
    model.save(tmp_path / "model.npz")
    again = load(tmp_path / "model.npz").predict(HERE, neighbours=OTHERS)
    pd.testing.assert_frame_equal(again.table, model.predict(HERE, neighbours=OTHERS).table)


def test_a_prediction_is_the_backtests(model):
    issued = HERE.index[[TRAINING_H + 50]]
    scored = backtest(
        forecaster("default", LATITUDE),
        HERE,
        HERE.index[TRAINING_H - 1],
        range(1, 73),
        neighbours=OTHERS,
        issued=issued,
    )
    predicted = model.predict(HERE, issued[0], neighbours=OTHERS).table
    assert predicted[BAND].to_numpy() == pytest.approx(scored[BAND].to_numpy(), abs=1e-5)


def test_a_new_neighbour_is_tried_before_an_update_is_due():
    history = HERE.iloc[:TRAINING_H]
    model = forecaster("default", LATITUDE).fit(history)
    assert model.update_if_due(history, neighbours={"north": NORTH}).neighbours == ["north"]


@pytest.mark.parametrize(
    ("degrees_north", "expected"),
    [
        ([0.1, 0.2, 0.3, -0.5, 2, 3, -4, 20], [0, 3, 4, 6]),
        ([0.1, 0.2, 0.3, 0.4, 0.5], [0, 1, 2, 3]),
        ([20, np.nan], []),
    ],
    ids=["both sides", "one side", "out of reach"],
)
def test_candidates_are_taken_from_each_side_at_two_distances(degrees_north, expected):
    assert nearby_gauges(0, 180, np.array(degrees_north), np.full(len(degrees_north), -180)) == expected
