"""A recipe's first model, trained causally and able to stand alone: it forecasts from a table, and can be saved."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.forecast.storage import read_arrays
from marigraph.study.arrays import Floats, Rows
from marigraph.study.examples import Scaler, base_levels, kept_features, select
from marigraph.study.features import Encoder
from marigraph.study.learners import Learner, learner
from marigraph.study.recipe import NETWORKS, Recipe
from marigraph.study.station import SplitRecord, correct_land_motion
from marigraph.study.steps import resample
from marigraph_core import config
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file

FORMAT = 1
CHUNK_ROWS = 20_000  # rows whose features are held at a time


@dataclass(frozen=True)
class Model:
    """A trained model, with its encoder and scaler."""

    encoder: Encoder
    scaler: Scaler
    learner: Learner
    origin: pd.Timestamp  # from which land motion is counted

    @classmethod
    def learn(
        cls, recipe: Recipe, table: pd.DataFrame, training: tuple[Rows, Floats], validation: tuple[Rows, Floats]
    ) -> Self:
        """Learn from rows of an evenly spaced table, each with the levels (row, lead) that followed it."""
        encoder = Encoder.fit(table.iloc[: training[0][-1] + 1], recipe)
        encoder.check_size(len(training[0]) + len(validation[0]))
        values = encoder.standardised(table)
        level = table.level.to_numpy(float)
        (features, targets), held_out = (
            (encoder.causal(values, rows), later_levels - base_levels(level, rows, recipe)[:, None])
            for rows, later_levels in (training, validation)
        )
        kept = None
        if recipe.boruta:
            # The first and the last lead can need different features, so those of both are kept.
            verdicts = (select(features, targets[:, lead], recipe) for lead in {0, targets.shape[1] - 1})
            kept = np.unique(np.concatenate([kept_features(each, len(encoder.lags)) for each in verdicts]))
        scaler = Scaler.fit(features, targets, recipe, kept)
        trained = learner(recipe.models[0], recipe).fit(*scaler.examples(features, targets), scaler.examples(*held_out))
        return cls(encoder, scaler, trained, table.index[0])

    @classmethod
    def fit(cls, recipe: Recipe, table: pd.DataFrame) -> Self:
        """Learn from the recipe's training and validation periods of a table as `marigraph.read` gives."""
        if recipe.remove_tide:
            raise InputError("A model on its own keeps no tide: turn off remove_tide, or use marigraph backtest.")
        record = SplitRecord.of(table, recipe)
        periods = ((rows, record.level[rows + recipe.lead, None]) for rows, _ in (record.training, record.validation))
        return cls.learn(recipe, record.table, *periods)

    def ahead(self, table: pd.DataFrame, rows: Rows) -> Floats:
        """Levels (row, lead) from each of `rows` of an evenly spaced table, using nothing after it."""
        values = self.encoder.standardised(table)
        outputs = [np.empty((0, len(self.scaler.target_scale)), np.float32)]
        for start in range(0, len(rows), CHUNK_ROWS):
            features = self.encoder.causal(values, rows[start : start + CHUNK_ROWS])
            outputs.append(self.learner.predict(self.scaler.features(features)))
        base = base_levels(table.level.to_numpy(float), rows, self.encoder.recipe)
        return base[:, None] + self.scaler.unscaled(np.concatenate(outputs))

    def predict(self, table: pd.DataFrame, since: pd.Timestamp | None = None) -> pd.DataFrame:
        """Forecast from every step that has a level, from `since` on.

        Returns:
            `issued`, the forecast `level` and the `observed` level, in metres, indexed by the time that is forecast.
        """
        recipe = self.encoder.recipe
        table = correct_land_motion(resample(table, recipe.step), recipe.land_motion, self.origin)
        rows = np.flatnonzero(table.level.notna() & (since is None or table.index >= since))
        step = pd.DateOffset(months=recipe.lead) if recipe.step == "month" else pd.offsets.Hour(recipe.lead)
        later = table.shift(freq=step).assign(level=0.0)[["level"]]
        times = resample(later, recipe.step).index[rows]  # They are stamped like the observations.
        observed = table.level.shift(-recipe.lead).to_numpy()[rows]
        columns = {"issued": table.index[rows], "level": self.ahead(table, rows)[:, 0], "observed": observed}
        forecasts = pd.DataFrame(columns, times.rename("time"))
        forecasts.attrs = dict(table.attrs)
        return forecasts

    def predict_test(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the forecasts for the recipe's test period, as `predict` gives them."""
        record = SplitRecord.of(table, self.encoder.recipe)
        return self.predict(table, record.times[record.test_start - 1]).loc[: record.times[-1]]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Plain arrays, from which `restore` builds the same model."""
        encoder = self.encoder
        if encoder.recipe.models[0] not in NETWORKS:
            raise InputError("Only the networks can be saved: scikit-learn's models would need a pickle.")
        from marigraph.study.networks import SequenceNetwork

        assert isinstance(self.learner, SequenceNetwork)
        header = {
            "format": FORMAT,
            "recipe": encoder.recipe.model_dump(mode="json"),
            "channels": encoder.names,
            "lags": encoder.lags,
            "origin": self.origin.isoformat(),
        }
        return {
            "study": np.array(json.dumps(header)),
            "channel_scales": np.array([encoder.mean, encoder.std]),
            **{f"scaler.{field.name}": getattr(self.scaler, field.name) for field in fields(Scaler)},
            **{f"network.{name}": weights for name, weights in self.learner.arrays().items()},
        }

    @classmethod
    def restore(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild a model from what `arrays` gave."""
        from marigraph.study.networks import SequenceNetwork

        header = json.loads(str(arrays["study"]))
        if header["format"] > FORMAT:
            raise InputError("This model was saved by a later Marigraph: upgrade, or train it again.")
        recipe = config.validate(header["recipe"], Recipe, "The saved model")
        mean, std = arrays["channel_scales"]
        weights = {name.removeprefix("network."): arrays[name] for name in arrays if name.startswith("network.")}
        return cls(
            Encoder(recipe, header["channels"], mean, std, header["lags"]),
            Scaler(*(arrays[f"scaler.{field.name}"] for field in fields(Scaler))),
            SequenceNetwork(recipe.models[0], recipe.network).restore(weights),
            pd.Timestamp(header["origin"]),
        )

    def save(self, path: str | Path) -> None:
        """Write a network to an .npz file. Raises InputError for the other models."""
        arrays = self.arrays()
        with whole_file(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved network. The file holds only arrays and JSON, so no code in it is run."""
        try:
            return cls.restore(read_arrays(Path(path)))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (zipfile.BadZipFile, EOFError, LookupError, RuntimeError, TypeError, ValueError):
            raise InputError(f"{path} is not a whole model from marigraph series fit: train it again.") from None
