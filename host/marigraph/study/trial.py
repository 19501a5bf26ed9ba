"""One recipe at one station, in stages. Each stage hands out jobs, and takes their results before the next."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from marigraph.forecast.backtesting import refuse_filled
from marigraph.study import baselines
from marigraph.study.arrays import Floats, Rows, Singles
from marigraph.study.checkpoints import Arrays, Job, fingerprint
from marigraph.study.examples import Examples, Scaler, anchors, select, survivors
from marigraph.study.features import Encoder
from marigraph.study.learners import TITLES, learner
from marigraph.study.recipe import NETWORKS, Recipe
from marigraph.study.results import NOT_LIVE, StationResult
from marigraph.study.station import Layout, Station
from marigraph_core.errors import InputError

ROWS_TO_A_JOB = 10_000
SHOWN_ROWS = 500  # of the modes, for the report
Results = Mapping[str, Arrays]


class Trial:
    def __init__(self, station: Station, recipe: Recipe, as_published: bool, grid_search: bool) -> None:
        self.name, self.recipe, self.as_published = station.name, station.own(recipe), as_published
        self.latitude = station.table.attrs.get("latitude") if station.latitude is None else station.latitude
        try:
            if not as_published:
                refuse_filled(station.table)
            self.layout = Layout.of(station.table, self.recipe)
            self.rows = np.concatenate([period.rows for period in self.layout.periods.values()])
            Encoder.fit(self.layout.table.iloc[: self.layout.train_end], self.recipe).check_size(len(self.rows))
            if recipe.step == "hour" and self.latitude is None:
                raise InputError("The files do not state the station's latitude: give --latitude, in degrees north.")
        except InputError as error:
            raise InputError(f"{station.name}: {error}") from None
        self.blocks = np.split(
            self.rows, [] if as_published else np.arange(ROWS_TO_A_JOB, len(self.rows), ROWS_TO_A_JOB)
        )
        self.points: dict[str, list[dict[str, float]]] = {
            name: recipe.grid_points() if grid_search and name in NETWORKS else [{}] for name in recipe.models
        }

    def count_jobs(self) -> int:
        baselines_and_tide = 2 + (self.recipe.step == "hour")
        return baselines_and_tide + len(self.blocks) + bool(self.recipe.boruta) + sum(map(len, self.points.values()))

    def stages(self, results: Results) -> Iterator[list[Job]]:
        """`results` must hold those of each list of jobs before the next is asked for. Sets `result` at the end."""
        recipe, layout, table = self.recipe, self.layout, self.layout.table
        # Keys are no wider than they need be, so that changing a model keeps the features and baselines.
        record = fingerprint(
            layout.times.to_numpy("M8[s]"),
            list(table.columns),
            pd.util.hash_pandas_object(table, index=False).to_numpy(),
            layout.test_start,
            self.latitude,
        )
        settings = recipe.model_dump_json(exclude={"title", "about", "models", "network", "grid"})
        method = fingerprint(record, settings, self.as_published)

        tide_job = Job(fingerprint(record, "tide"), partial(baselines.tide, layout, recipe, self.latitude))
        yield [tide_job]
        tide = results[tide_job.key]["tide"]
        removed = tide if recipe.remove_tide else np.zeros(len(tide))
        modelled = table.assign(level=layout.level - removed)
        encoder = Encoder.fit(modelled.iloc[: layout.train_end], recipe)
        encode = partial(_whole if self.as_published else _causal, encoder, encoder.standardised(modelled))

        feature_jobs = [Job(fingerprint(method, block), partial(encode, block)) for block in self.blocks]
        yield feature_jobs
        names = [str(name) for name in results[feature_jobs[0].key]["names"]]
        ends = np.cumsum([len(layout.training.rows), len(layout.validation.rows)])
        features = np.split(np.concatenate([results[job.key]["features"] for job in feature_jobs]), ends)
        base = anchors(layout.level - removed, self.rows, recipe) + removed[self.rows + recipe.lead]
        targets = np.split((layout.level[self.rows + recipe.lead] - base)[:, None], ends)

        boruta_job = Job(fingerprint(method, "boruta"), partial(_select, features[0], targets[0][:, 0], recipe))
        yield [boruta_job] if recipe.boruta else []
        verdicts = kept = None
        if recipe.boruta:
            lagged = [f"{name} (t-{lag})" for lag in reversed(encoder.lags) for name in names]
            verdicts = pd.DataFrame(results[boruta_job.key], pd.Index(lagged, name="feature"))
            kept = survivors(verdicts, len(encoder.lags))
        scaler = Scaler.fit(features[0], targets[0], recipe, kept)
        training, validation = map(scaler.examples, features[:2], targets[:2])
        examples = training, validation, scaler.features(features[2])
        shown = features[2][-SHOWN_ROWS:, -1] * encoder.spread[0]
        del features

        plain_jobs = [Job(fingerprint(record, settings), partial(baselines.simple, layout, recipe, tide))]
        if recipe.step == "hour" and self.latitude is not None:
            key = fingerprint(record, recipe.lead, recipe.limits.default_history)
            plain_jobs.append(Job(key, partial(baselines.default, layout, recipe, self.latitude)))
        model_jobs = {
            name: [
                Job(fingerprint(method, name, tried.network), partial(_train, name, tried, *examples))
                for tried in map(recipe.at, points)
            ]
            for name, points in self.points.items()
        }
        yield [*plain_jobs[1:], *(job for jobs in model_jobs.values() for job in jobs), plain_jobs[0]]  # slowest first

        forecasts, searches = {"observed": layout.level[layout.test.rows + recipe.lead]}, {}
        for name, jobs in model_jobs.items():
            errors = [float(results[job.key]["validation"] * scaler.target_scale[0]) for job in jobs]
            best = results[jobs[int(np.argmin(errors))].key]
            forecasts[self._title(name)] = base[ends[1] :] + scaler.unscaled(best["test"])[:, 0]
            if name in NETWORKS:
                epochs = [", ".join(map(str, results[job.key]["epochs"])) for job in jobs]
                searches[self._title(name)] = pd.DataFrame(self.points[name]).assign(rmse=errors, best_epoch=epochs)
        for job in plain_jobs:
            forecasts |= results[job.key]
        modes = pd.DataFrame(shown, layout.times[layout.test.rows[-SHOWN_ROWS:]], names)
        self.result = StationResult(
            self.name,
            recipe,
            layout,
            encoder,
            pd.DataFrame(forecasts, layout.times[layout.test.rows + recipe.lead]),
            [self._title(name) for name in recipe.models],
            modes.filter(regex="^level "),
            verdicts,
            [names[feature] for feature in scaler.kept],
            searches,
        )

    def _title(self, name: str) -> str:
        method = self.recipe.decomposition.method
        steps = [*[method.upper()] * (method != "none"), *["Boruta"] * bool(self.recipe.boruta), TITLES[name]]
        return "-".join(steps) + f" ({NOT_LIVE})" * self.as_published


def _causal(encoder: Encoder, values: Floats, rows: Rows) -> Arrays:
    return {"features": encoder.causal(values, rows), "names": np.array(encoder.causal_names())}


def _whole(encoder: Encoder, values: Floats, rows: Rows) -> Arrays:
    features, names = encoder.whole(values, rows)
    return {"features": features, "names": np.array(names)}


def _select(features: Singles, targets: Floats, recipe: Recipe) -> Arrays:
    return {str(name): np.array(column.tolist()) for name, column in select(features, targets, recipe).items()}


def _train(name: str, recipe: Recipe, training: Examples, validation: Examples, test: Singles) -> Arrays:
    model = learner(name, recipe).fit(*training, validation)
    error = np.sqrt(np.mean((model.predict(validation.features) - validation.targets) ** 2))
    return {
        "test": model.predict(test),
        "validation": np.array(error),
        "epochs": np.array(getattr(model, "epochs", [])),
    }
