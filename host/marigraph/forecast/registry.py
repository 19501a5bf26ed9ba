"""Forecasters by name."""

import importlib
from pathlib import Path

from marigraph.forecast import storage
from marigraph.forecast.base import Forecaster
from marigraph.forecast.default import DefaultForecaster
from marigraph_core.errors import InputError

MODELS = ("default", "svmd-cnn-bilstm", "svmd-boruta-bilstm", "mvmd-cnn-bilstm")


def forecaster(name: str, latitude: float) -> Forecaster:
    """A forecaster that has yet to be fitted. All but the default are the papers' hybrids, and need PyTorch."""
    if name not in MODELS:
        raise InputError(f"There is no model {name[:40]!r}: choose from {', '.join(MODELS)}.")
    if name == "default":
        return DefaultForecaster(name, latitude)
    hybrid: Forecaster = importlib.import_module("marigraph.study.hybrid").forecaster(name, latitude)
    return hybrid


def load(path: Path | str) -> Forecaster:
    """The forecaster that `save` wrote."""
    parts = storage.read(Path(path))
    try:
        return forecaster(parts["state"]["name"].item(), parts["state"]["latitude"].item()).adopt(parts)
    except (KeyError, TypeError, ValueError) as error:
        raise storage.damaged(Path(path)) from error
