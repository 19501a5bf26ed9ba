"""Every model of the papers behind one interface. The comparison models are scikit-learn's."""

import importlib.util
import warnings
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from marigraph.study.arrays import Singles, sequences
from marigraph.study.examples import draw
from marigraph.study.recipe import NETWORKS, Recipe
from marigraph_core.errors import InputError

TITLES = {
    "cnn-bilstm": "CNN-BiLSTM",
    "stacked-bilstm": "Stacked BiLSTM",
    "mlr": "MLR",
    "mlp": "MLP",
    "svr": "SVR",
    "random-forest": "Random forest",
    "gradient-boosting": "Gradient boosting",
    "adaboost": "AdaBoost",
}


class Learner(Protocol):
    def fit(self, features: ArrayLike, targets: ArrayLike, validation: tuple[ArrayLike, ArrayLike]) -> Self: ...

    def predict(self, features: ArrayLike) -> Singles: ...


def learner(name: str, recipe: Recipe | None = None) -> Learner:
    """An untrained model, for scaled features (row, lag, feature) and targets. Only the networks need PyTorch."""
    recipe = recipe or Recipe()
    if name not in TITLES:
        raise InputError(f"{name} is not a model: choose one of {', '.join(TITLES)}.")
    if name in NETWORKS:
        from marigraph.study.networks import Network

        return Network(name, recipe.network, recipe.seed)
    return Comparison(name, recipe)


def need_torch() -> None:
    """Say so now, not after the decompositions."""
    if not importlib.util.find_spec("torch"):
        raise ModuleNotFoundError("The networks need PyTorch: install marigraph[deep].", name="torch")


def row_limit(name: str, recipe: Recipe) -> int:
    """SVR's cost grows with the square of its rows, and whole trees are slow too."""
    limits = recipe.limits
    own = {"svr": limits.svr, "random-forest": limits.trees, "adaboost": limits.trees}
    return min(limits.training, own.get(name, limits.training))


class Comparison:
    """One lead from flattened features. The papers give no settings for these, so they are common ones."""

    def __init__(self, name: str, recipe: Recipe) -> None:
        self.name, self.recipe = name, recipe

    def fit(self, features: ArrayLike, targets: ArrayLike, validation: object = None) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from threadpoolctl import threadpool_limits

        given = sequences(features)
        rows = draw(len(given), row_limit(self.name, self.recipe), self.recipe.seed)
        self.estimator = _estimator(self.name, len(rows), self.recipe.seed)
        # One thread, so that the result is the same however the study is spread over cores.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
            self.estimator.fit(self._flat(given[rows]), np.ravel(targets)[rows])
        return self

    def predict(self, features: ArrayLike) -> Singles:
        return np.asarray(self.estimator.predict(self._flat(sequences(features))), np.float32)[:, None]

    def _flat(self, features: Singles) -> Any:
        # Lags of a narrow mode are nearly collinear, which single precision cannot untangle.
        return features.reshape(len(features), -1).astype(float if self.name == "mlr" else np.float32)


def _estimator(name: str, rows: int, seed: int) -> Any:
    from sklearn import ensemble, linear_model, neural_network, svm, tree

    match name:
        case "mlr":
            return linear_model.LinearRegression()
        case "mlp":
            many = rows >= 2000  # enough to spare a tenth for stopping early
            return neural_network.MLPRegressor(
                hidden_layer_sizes=(64, 32),
                alpha=0.01,
                early_stopping=many,
                max_iter=100 if many else 500,
                random_state=seed,
            )
        case "svr":
            return svm.SVR(C=10)
        case "random-forest":
            return ensemble.RandomForestRegressor(50, min_samples_leaf=3, max_features=1 / 3, random_state=seed)
        case "gradient-boosting":
            leaf = min(20, max(3, rows // 40))
            return ensemble.HistGradientBoostingRegressor(max_iter=200, min_samples_leaf=leaf, random_state=seed)
        case _:
            weak = tree.DecisionTreeRegressor(max_depth=6, max_features=1 / 3)
            return ensemble.AdaBoostRegressor(weak, random_state=seed)
