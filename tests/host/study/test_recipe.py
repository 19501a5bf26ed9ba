import pytest

from marigraph.study import load_recipe
from marigraph.study.recipe import parse_changes
from marigraph_core.errors import InputError


def test_settings_are_read_with_or_without_the_quotes_that_a_shell_takes():
    changes = parse_changes(("models=[mlr, svr]", "lags=pacf", "network.units = 8", "split.start=2001-02-03"))
    recipe = load_recipe("svmd-cnn-bilstm").changed(changes)
    assert (recipe.models, recipe.lags, recipe.split.start.month) == (["mlr", "svr"], "pacf", 2)
    assert (recipe.network.units, recipe.network.members) == (8, 5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"network.unit": 3}, "perhaps you meant units"),
        ({"inputs": ["residuals"]}, "water_temperature"),
        ({"decomposition.bands": []}, "give bands"),
        ({"lags": [1, 500]}, "beyond decomposition.window"),
        ({"split.train_end": "2010-01-01", "split.validation_end": "2009-01-01"}, "order of time"),
        ({"grid.units": [0]}, "network.units"),
        ({"grid.units": list(range(1, 999))}, "more than 1000"),
    ],
)
def test_a_wrong_setting_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        load_recipe("svmd-cnn-bilstm").changed(changes).grid_points()
