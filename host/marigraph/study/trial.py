"""One recipe at one station, in stages. Each stage hands out jobs, and takes their results before the next."""

from collections.abc import Generator, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.forecast.backtesting import refuse_filled
from marigraph.study import baselines
from marigraph.study.arrays import Float32s, Floats, Rows
from marigraph.study.checkpoints import Arrays, StudyJob, fingerprint
from marigraph.study.examples import Examples, Scaler, base_levels, kept_features, select
from marigraph.study.features import Encoder
from marigraph.study.learners import TITLES, learner
from marigraph.study.recipe import NETWORKS, Recipe
from marigraph.study.results import NOT_LIVE, StationResult
from marigraph.study.station import SplitRecord, Station
from marigraph_core.errors import InputError

ROWS_PER_JOB = 10_000
SHOWN_ROWS = 500  # of the modes, for the report
Results = Mapping[str, Arrays]


class _Inputs(NamedTuple):
    """What the models are given, and what turns their outputs into levels."""

    names: list[str]  # of all features
    scaler: Scaler
    training: Examples
    validation: Examples
    test: Float32s
    test_base: Floats  # the levels that the test's outputs are added to
    modes: pd.DataFrame  # of the level, at the last issue times
    boruta: pd.DataFrame | None


class StudyTrial:
    """One recipe at one station. `result` exists when `run_stages` has ended."""

    def __init__(self, station: Station, recipe: Recipe, as_published: bool, grid_search: bool) -> None:
        self.station = station
        self.recipe = station.adapt(recipe)
        self.as_published = as_published
        self.latitude = station.table.attrs.get("latitude") if station.latitude is None else station.latitude
        try:
            if not as_published:
                refuse_filled(station.table)
            self.record = SplitRecord.of(station.table, self.recipe)
            self.rows = np.concatenate([period.rows for period in self.record.periods.values()])
            Encoder.fit(self.record.table.iloc[: self.record.train_end], self.recipe).check_size(len(self.rows))
            if recipe.step == "hour" and self.latitude is None:
                raise InputError("The files do not state the station's latitude: give `latitude`, in degrees north.")
        except InputError as error:
            raise InputError(f"{station.name}: {error}") from None
        block_starts = [] if as_published else list(range(ROWS_PER_JOB, len(self.rows), ROWS_PER_JOB))
        self.blocks = np.split(self.rows, block_starts)
        self.grid_points: dict[str, list[dict[str, float]]] = {
            name: recipe.grid_points() if grid_search and name in NETWORKS else [{}] for name in recipe.models
        }

        # Each job's key covers only what its result depends on, so a change of model keeps the features and baselines.
        self.record_key = fingerprint(
            self.record.times.to_numpy("M8[s]"),
            list(self.record.table.columns),
            pd.util.hash_pandas_object(self.record.table, index=False).to_numpy(),
            self.record.test_start,
            self.latitude,
        )
        self.settings = self.recipe.model_dump_json(exclude={"title", "about", "models", "network", "grid"})
        self.method_key = fingerprint(self.record_key, self.settings, as_published)

    def count_jobs(self) -> int:
        """Return the number of jobs in all stages."""
        tide_and_baselines = 3 if self.recipe.step == "hour" else 2
        models = sum(map(len, self.grid_points.values()))
        return tide_and_baselines + len(self.blocks) + bool(self.recipe.boruta) + models

    def run_stages(self, results: Results) -> Iterator[list[StudyJob]]:
        """Yield the jobs of each stage. The caller adds their results to `results` before it asks for the next."""
        fit_tide = partial(baselines.fit_tide_baseline, self.record, self.recipe, self.latitude)
        tide_job = StudyJob(fingerprint(self.record_key, "tide"), fit_tide)
        yield [tide_job]
        tide = results[tide_job.key]["tide"]

        encoder, inputs = yield from self._prepare_inputs(results, tide)

        baseline_jobs = self._baseline_jobs(tide)
        model_jobs = {name: self._model_jobs(name, inputs) for name in self.grid_points}
        # The slowest jobs go first, so that the cores finish together.
        yield [*baseline_jobs[1:], *chain.from_iterable(model_jobs.values()), baseline_jobs[0]]

        forecasts, searches = self._best_forecasts(results, model_jobs, inputs)
        for job in baseline_jobs:
            forecasts |= results[job.key]
        tested = self.record.test.rows + self.recipe.lead
        self.result = StationResult(
            name=self.station.name,
            latitude=self.latitude,
            longitude=self.station.table.attrs.get("longitude"),
            files=self.station.files,
            recipe=self.recipe,
            record=self.record,
            encoder=encoder,
            forecasts=pd.DataFrame({"observed": self.record.level[tested], **forecasts}, self.record.times[tested]),
            models=[self._title(name) for name in self.recipe.models],
            modes=inputs.modes,
            boruta=inputs.boruta,
            features=[inputs.names[feature] for feature in inputs.scaler.kept],
            searches=searches,
        )

    def _prepare_inputs(
        self, results: Results, tide: Floats
    ) -> Generator[list[StudyJob], None, tuple[Encoder, _Inputs]]:
        """Run two stages: the decompositions, and Boruta."""
        recipe = self.recipe
        record = self.record
        removed = tide if recipe.remove_tide else np.zeros(len(tide))
        modelled = record.table.assign(level=record.level - removed)
        encoder = Encoder.fit(modelled.iloc[: record.train_end], recipe)
        encode = partial(_whole if self.as_published else _causal, encoder, encoder.standardised(modelled))
        feature_jobs = [StudyJob(fingerprint(self.method_key, block), partial(encode, block)) for block in self.blocks]
        yield feature_jobs

        names = [str(name) for name in results[feature_jobs[0].key]["names"]]
        ends = np.cumsum([len(record.training.rows), len(record.validation.rows)])
        training, validation, test = np.split(np.concatenate([results[j.key]["features"] for j in feature_jobs]), ends)
        base = base_levels(record.level - removed, self.rows, recipe) + removed[self.rows + recipe.lead]
        targets = record.level[self.rows + recipe.lead] - base
        training_targets, validation_targets, _ = np.split(targets[:, None], ends)
        boruta_key = fingerprint(self.method_key, "boruta")
        run_boruta = partial(_select, training, training_targets[:, 0], recipe)
        yield [StudyJob(boruta_key, run_boruta)] if recipe.boruta else []

        verdicts = kept = None
        if recipe.boruta:
            lagged = [f"{name} (t-{lag})" for lag in reversed(encoder.lags) for name in names]
            verdicts = pd.DataFrame(results[boruta_key], pd.Index(lagged, name="feature"))
            kept = kept_features(verdicts, len(encoder.lags))
        scaler = Scaler.fit(training, training_targets, recipe, kept)
        newest_m = test[-SHOWN_ROWS:, -1] * encoder.std[0]
        modes = pd.DataFrame(newest_m, record.times[record.test.rows[-SHOWN_ROWS:]], names)
        return encoder, _Inputs(
            names=names,
            scaler=scaler,
            training=scaler.examples(training, training_targets),
            validation=scaler.examples(validation, validation_targets),
            test=scaler.features(test),
            test_base=base[ends[1] :],
            modes=modes.filter(regex="^level "),
            boruta=verdicts,
        )

    def _baseline_jobs(self, tide: Floats) -> list[StudyJob]:
        recipe = self.recipe
        key = fingerprint(self.record_key, self.settings)
        jobs = [StudyJob(key, partial(baselines.simple_forecasts, self.record, recipe, tide))]
        if recipe.step == "hour" and self.latitude is not None:
            key = fingerprint(self.record_key, recipe.lead, recipe.limits.default_history)
            jobs.append(StudyJob(key, partial(baselines.default_forecasts, self.record, recipe, self.latitude)))
        return jobs

    def _model_jobs(self, name: str, inputs: _Inputs) -> list[StudyJob]:
        jobs = []
        for recipe in map(self.recipe.at_grid_point, self.grid_points[name]):
            train = partial(_train, name, recipe, inputs.training, inputs.validation, inputs.test)
            jobs.append(StudyJob(fingerprint(self.method_key, name, recipe.network), train))
        return jobs

    def _best_forecasts(
        self, results: Results, model_jobs: dict[str, list[StudyJob]], inputs: _Inputs
    ) -> tuple[Arrays, dict[str, pd.DataFrame]]:
        """Return each model's forecasts at its best grid point, and each network's table of the points tried."""
        forecasts = {}
        searches = {}
        for name, jobs in model_jobs.items():
            tried = [results[job.key] for job in jobs]
            errors = [float(result["validation"] * inputs.scaler.target_scale[0]) for result in tried]
            best = tried[int(np.argmin(errors))]
            title = self._title(name)
            forecasts[title] = inputs.test_base + inputs.scaler.unscaled(best["test"])[:, 0]
            if name in NETWORKS:
                epochs = [", ".join(map(str, result["epochs"])) for result in tried]
                searches[title] = pd.DataFrame(self.grid_points[name]).assign(rmse=errors, best_epoch=epochs)
        return forecasts, searches

    def _title(self, name: str) -> str:
        method = self.recipe.decomposition.method
        steps = [] if method == "none" else [method.upper()]
        if self.recipe.boruta:
            steps.append("Boruta")
        title = "-".join([*steps, TITLES[name]])
        return f"{title} ({NOT_LIVE})" if self.as_published else title


def _causal(encoder: Encoder, values: Floats, rows: Rows) -> Arrays:
    return {"features": encoder.causal(values, rows), "names": np.array(encoder.causal_names())}


def _whole(encoder: Encoder, values: Floats, rows: Rows) -> Arrays:
    features, names = encoder.whole(values, rows)
    return {"features": features, "names": np.array(names)}


def _select(features: Float32s, targets: Floats, recipe: Recipe) -> Arrays:
    return {str(name): np.array(column.tolist()) for name, column in select(features, targets, recipe).items()}


def _train(name: str, recipe: Recipe, training: Examples, validation: Examples, test: Float32s) -> Arrays:
    model = learner(name, recipe).fit(*training, validation)
    error = np.sqrt(np.mean((model.predict(validation.features) - validation.targets) ** 2))
    return {
        "test": model.predict(test),
        "validation": np.array(error),
        "epochs": np.array(getattr(model, "epochs", [])),
    }
