"""The study: a recipe's models and the baselines, trained and tested at each station."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path

from marigraph.parallel import workers
from marigraph.study.checkpoints import Arrays, Checkpoints
from marigraph.study.learners import need_torch
from marigraph.study.recipe import NETWORKS, Recipe, load_recipe
from marigraph.study.results import Study
from marigraph.study.station import Station
from marigraph.study.trial import Trial
from marigraph_core.errors import InputError


def run_study(
    recipe: Recipe | str | Path,
    stations: Station | Sequence[Station],
    *,
    as_published: bool = False,
    quick: bool = False,
    grid_search: bool = False,
    work: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    advance: Callable[..., None] = lambda steps=1, total=None: None,
) -> Study:
    """Causal unless `as_published`, which decomposes each whole series first and so cannot be achieved live.

    Finished pieces are kept in the folder `work`, and a later study with the same data and settings reuses them.
    `advance(steps, total=...)` is told of the progress.
    """
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    recipe = recipe.quick() if quick else recipe
    stations = [stations] if isinstance(stations, Station) else stations
    if len({station.name for station in stations}) < max(len(stations), 1):
        raise InputError("A study needs at least one station, each with a name of its own.")
    trials = [Trial(station, recipe, as_published, grid_search) for station in stations]
    if not scheduler and set(recipe.models) & set(NETWORKS):
        need_torch()

    advance(0, total=sum(trial.count_jobs() for trial in trials))
    results: dict[str, Arrays] = {}
    with workers(scheduler, jobs) as pool:
        checkpoints = Checkpoints(Path(work) if work else None, pool, advance)
        # zip_longest, unlike zip, runs every trial to its end.
        for stage in zip_longest(*(trial.stages(results) for trial in trials)):
            results.update(checkpoints.run([job for station in stage for job in station]))
    return Study(recipe, [trial.result for trial in trials], as_published, quick, checkpoints.reused)
