"""Every model of the papers behind one interface. The comparison models are scikit-learn's."""

import importlib.util
import warnings
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from marigraph.study.arrays import Float32s, as_sequences
from marigraph.study.examples import sample_rows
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
    """A model that learns targets (row, lead) from scaled features (row, lag, feature)."""

    def fit(self, features: ArrayLike, targets: ArrayLike, validation: tuple[ArrayLike, ArrayLike]) -> Self: ...

    def predict(self, features: ArrayLike) -> Float32s: ...


def learner(name: str, recipe: Recipe | None = None) -> Learner:
    """Return an untrained model.

    Args:
        name: One of TITLES. Only the networks need PyTorch.
        recipe: Gives the seed, the limits on rows and the network's settings.

    Raises:
        InputError: If there is no model of that name.
    """
    recipe = recipe or Recipe()
    if name not in TITLES:
        raise InputError(f"{name} is not a model: choose one of {', '.join(TITLES)}.")
    if name in NETWORKS:
        from marigraph.study.networks import SequenceNetwork

        return SequenceNetwork(name, recipe.network, recipe.seed)
    return ScikitLearner(name, recipe)


def require_torch() -> None:
    """Raise ModuleNotFoundError if PyTorch is absent. Call it before long work."""
    if not importlib.util.find_spec("torch"):
        raise ModuleNotFoundError("The networks need PyTorch: install marigraph[deep].", name="torch")


def row_limit(name: str, recipe: Recipe) -> int:
    """Return the most training rows for a model. SVR and full-depth trees are slow, and have lower limits."""
    limits = recipe.limits
    own = {"svr": limits.svr, "random-forest": limits.trees, "adaboost": limits.trees}
    return min(limits.training, own.get(name, limits.training))


class ScikitLearner:
    """A comparison model, for one lead. The papers give no settings for these, so they are common ones."""

    def __init__(self, name: str, recipe: Recipe) -> None:
        self.name = name
        self.recipe = recipe

    def fit(self, features: ArrayLike, targets: ArrayLike, validation: object = None) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from threadpoolctl import threadpool_limits

        given = as_sequences(features)
        rows = sample_rows(len(given), row_limit(self.name, self.recipe), self.recipe.seed)
        self.estimator = _estimator(self.name, len(rows), self.recipe.seed)
        # It uses one thread, so that the result is the same however the study is spread over cores.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
            self.estimator.fit(self._flat(given[rows]), np.ravel(targets)[rows])
        return self

    def predict(self, features: ArrayLike) -> Float32s:
        return np.asarray(self.estimator.predict(self._flat(as_sequences(features))), np.float32)[:, None]

    def _flat(self, features: Float32s) -> Any:
        # Lags of a narrow mode are nearly collinear, so least squares needs double precision.
        return features.reshape(len(features), -1).astype(float if self.name == "mlr" else np.float32)


def _estimator(name: str, rows: int, seed: int) -> Any:
    from sklearn import ensemble, linear_model, neural_network, svm, tree

    match name:
        case "mlr":
            return linear_model.LinearRegression()
        case "mlp":
            many = rows >= 2000  # That is enough to hold out a tenth for early stopping.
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
