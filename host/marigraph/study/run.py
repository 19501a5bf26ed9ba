"""The study: a recipe's models and the baselines, trained and tested at each station."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path

from marigraph.parallel import workers
from marigraph.study.checkpoints import Arrays, Checkpoints
from marigraph.study.learners import require_torch
from marigraph.study.recipe import NETWORKS, Recipe, load_recipe
from marigraph.study.results import Study
from marigraph.study.station import Station
from marigraph.study.trial import StudyTrial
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
    """Train and test a recipe's models and the baselines at each station.

    Args:
        recipe: A recipe, the name of a shipped one, or a .toml file.
        stations: One station or several, each with its own name.
        as_published: Decompose each whole series first, as the papers do. The errors are then not achievable live.
        quick: Use few rows and short training, for a first look.
        grid_search: Try each network at every point of the recipe's grid.
        work: A folder for finished results. A later study of the same data and settings reuses them.
        jobs: The number of processes. The default is one for each core.
        scheduler: The address of a Dask scheduler, to use its cluster instead.
        advance: Is called as `advance(steps, total=...)` to report progress.

    Raises:
        InputError: If a record is too short, has been filled, or is hourly and has no latitude.
    """
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    recipe = recipe.quick() if quick else recipe
    stations = [stations] if isinstance(stations, Station) else stations
    if len({station.name for station in stations}) < max(len(stations), 1):
        raise InputError("A study needs at least one station, each with a name of its own.")
    trials = [StudyTrial(station, recipe, as_published, grid_search) for station in stations]
    if not scheduler and set(recipe.models) & set(NETWORKS):
        require_torch()

    advance(0, total=sum(trial.count_jobs() for trial in trials))
    results: dict[str, Arrays] = {}
    with workers(scheduler, jobs) as pool:
        checkpoints = Checkpoints(Path(work) if work else None, pool, advance)
        # zip_longest, unlike zip, runs every trial to its end.
        for stage in zip_longest(*(trial.run_stages(results) for trial in trials)):
            results.update(checkpoints.run([job for station in stage for job in station]))
    return Study(recipe, [trial.result for trial in trials], as_published, quick, checkpoints.reused)
