"""A recipe is one paper's method, as TOML that a user can copy and change."""

import datetime
import itertools
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from marigraph.study.steps import Weather
from marigraph_core import config
from marigraph_core.config import Section
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_YEAR

FORMAT = 1  # of recipes and lists of stations
FOLDER = Path(__file__).with_name("recipes")
RECIPES = ("svmd-cnn-bilstm", "svmd-boruta-bilstm", "mvmd-cnn-bilstm")
NETWORKS = ("cnn-bilstm", "stacked-bilstm")
MAX_GRID_POINTS = 1000

ModelName = Literal[
    "cnn-bilstm", "stacked-bilstm", "mlr", "mlp", "svr", "random-forest", "gradient-boosting", "adaboost"
]
Count = Annotated[int, Field(ge=1, le=10**9)]
Width = Annotated[int, Field(ge=1, le=1024)]
Lags = Annotated[list[Annotated[int, Field(ge=1, le=1000)]], Field(min_length=1)]
LandMotion = Annotated[float, Field(ge=-500, le=500)]  # mm a year, uplift positive


class Versioned(Section):
    """A file that users keep. If it states no format, it is format 1."""

    format: int = Field(1, ge=1, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _not_later(cls, given: Any) -> Any:
        # This runs first, so that the new settings of a later format are not reported as misspelt.
        stated = given.get("format") if isinstance(given, dict) else None
        if isinstance(stated, int) and stated > FORMAT:
            raise ValueError(f"format {stated} is that of a later Marigraph; upgrade")
        return given


class Split(Section):
    """Days are inclusive. Where one is left out, the shares of the record decide."""

    train: float = Field(0.6, gt=0, lt=1)
    validation: float = Field(0.2, gt=0, lt=1)
    start: datetime.date | None = None
    train_end: datetime.date | None = None
    validation_start: datetime.date | None = None
    validation_end: datetime.date | None = None
    test_end: datetime.date | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        days = [self.start, self.train_end, self.validation_start, self.validation_end, self.test_end]
        if any(later <= earlier for earlier, later in itertools.pairwise(filter(None, days))):
            raise ValueError("put start, train_end, validation_start, validation_end and test_end in order of time")
        if self.train + self.validation >= 1:
            raise ValueError("train and validation should add up to less than 1, to leave a test")
        return self


class Gaps(Section):
    """The rules for missing values."""

    longest: Count = 72  # steps; training skips longer gaps, and stale weather gives way to its mean
    month_limit: Count | None = None  # training skips a month with more missing values than this


class Decomposition(Section):
    """The method that splits each channel into modes, and its settings."""

    method: Literal["svmd", "mvmd", "vmd", "none"] = "none"
    modes: int = Field(8, ge=1, le=64)  # for SVMD, the most
    alpha: float = Field(2000, ge=20, le=1e9)
    tau: float = Field(0, ge=0, le=2)
    tol: float = Field(1e-6, gt=0, lt=1)
    stop: Literal["power", "noise", "reconstruction", "bic"] = "power"
    weather: bool = True  # decompose the weather too
    window: int = Field(256, ge=25, le=20_000)
    bands: list[Annotated[float, Field(gt=2)]] = Field([], max_length=63)  # periods between bands, in steps

    @model_validator(mode="after")
    def _has_bands(self) -> Self:
        if self.method == "svmd" and not self.bands:
            raise ValueError("SVMD finds another number of modes in each window, so give bands to pool them in")
        return self


class Boruta(Section):
    """The settings of feature selection."""

    rows: int = Field(5000, ge=10)
    rounds: int = Field(100, ge=1, le=10_000)
    depth: int = Field(5, ge=1, le=12)


class NetworkSettings(Section):
    """The size of a network, and how it is trained."""

    filters: Width = 64
    kernel: int = Field(1, ge=1, le=99)
    units: Width = 32
    layers: int = Field(2, ge=1, le=8)
    dropout: float = Field(0.1, ge=0, lt=1)
    l2: float = Field(0.01, ge=0)
    learning_rate: float = Field(0.003, gt=0, le=1)
    batch: Count = 256
    epochs: Count = 100
    patience: Count = 20
    members: int = Field(1, ge=1, le=100)  # networks from different seeds, averaged


class RowLimits(Section):
    """Beyond each number of rows, a seeded random draw is used."""

    training: int = Field(60_000, ge=20)
    validation: int = Field(10_000, ge=5)
    svr: int = Field(5000, ge=20)
    trees: int = Field(10_000, ge=20)  # random forest and AdaBoost
    test: Count | None = None  # the test ends after this many steps
    default_history: Count | None = None  # steps that the default forecaster is given before the test


class Recipe(Versioned):
    """Every setting of a study. The manual's page on the study describes them."""

    title: str = "Undecomposed"
    about: str = ""
    step: Literal["hour", "month"] = "hour"
    lead: int = Field(1, ge=1, le=72)
    inputs: list[Weather] = Field([])
    lags: Lags | Literal["pacf"] = Field([1, 2, 3])
    models: list[ModelName] = Field(["mlr"], min_length=1)
    land_motion: LandMotion = 0
    remove_tide: bool = False
    target: Literal["change", "level"] = "change"
    scaling: Literal["standard", "min-max"] = "standard"
    seed: int = Field(0, ge=0, lt=2**31)
    split: Split = Field(default_factory=Split)
    gaps: Gaps = Field(default_factory=Gaps)
    decomposition: Decomposition = Field(default_factory=Decomposition)
    boruta: Boruta | None = None
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    grid: dict[str, Annotated[list[int | float], Field(min_length=1)]] = Field({})
    limits: RowLimits = Field(default_factory=RowLimits)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.decomposition.method != "none" and self.lags != "pacf" and max(self.lags) > self.decomposition.window:
            raise ValueError("lags should not reach beyond decomposition.window")
        if len(set(self.models)) < len(self.models) or len(set(self.inputs)) < len(self.inputs):
            raise ValueError("name each model and each input once")
        return self

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        """A copy with other settings, named as in {"network.units": 64}."""
        values = self.model_dump()
        for name, value in changes.items():
            table, _, key = name.partition(".")
            within = values.get(table)
            values[table] = {**(within if isinstance(within, dict) else {}), key: value} if key else value
        return config.validate(values, Recipe, "The recipe")

    def as_toml(self) -> str:
        """Return every setting as TOML. Values are written as JSON, which is valid TOML for these types."""

        def lines(table: dict[str, Any]) -> str:
            plain = {key: value for key, value in table.items() if value is not None and not isinstance(value, dict)}
            return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in plain.items())

        settings = self.model_dump(mode="json")
        tables = (f"\n[{name}]\n{lines(table)}" for name, table in settings.items() if isinstance(table, dict))
        return lines(settings) + "".join(tables)

    def grid_points(self) -> list[dict[str, int | float]]:
        """Every combination of the grid's network settings, checked."""
        combinations = itertools.islice(itertools.product(*self.grid.values()), MAX_GRID_POINTS + 1)
        points = [dict(zip(self.grid, values, strict=True)) for values in combinations]
        if len(points) > MAX_GRID_POINTS:
            raise InputError(f"The grid has more than {MAX_GRID_POINTS} points: shorten its lists.")
        for point in points:
            self.at_grid_point(point)
        return points

    def at_grid_point(self, point: Mapping[str, int | float]) -> "Recipe":
        """Return a copy with these network settings."""
        return self.changed({f"network.{name}": value for name, value in point.items()})

    def quick(self) -> "Recipe":
        """A first look: few rows, short training, and the first year of an hourly test."""
        caps = {
            "limits": {"training": 8000, "validation": 2000, "svr": 1500, "trees": 2000, "test": HOURS_PER_YEAR},
            "network": {"epochs": 20 if self.step == "hour" else 100, "members": 1},
            "boruta": {"rows": 2000, "rounds": 20} if self.boruta else {},
        }
        changes = {
            f"{table}.{key}": min(value, getattr(getattr(self, table), key) or value)
            for table, values in caps.items()
            for key, value in values.items()
        }
        return self.changed(changes | {"limits.default_history": 2 * HOURS_PER_YEAR})


def recipe_path(name: str | Path) -> Path:
    """Return the file of a shipped recipe, or of the user's."""
    if (shipped := str(name).lower()) in RECIPES:
        return FOLDER / f"{shipped}.toml"
    if Path(name).suffix.lower() != ".toml" or not Path(name).is_file():
        raise InputError(f"{name} is not a recipe: name a .toml file, or one of {', '.join(RECIPES)}.")
    return Path(name)


def load_recipe(name: str | Path) -> Recipe:
    """Read one of RECIPES or a .toml file. Raises InputError if a setting is wrong."""
    recipe = config.load(recipe_path(name), Recipe)
    if "models" not in recipe.model_fields_set:
        raise InputError(f"{name} names no models: start from a copy, made with `print_recipe`.")
    return recipe


def parse_changes(settings: tuple[str, ...]) -> dict[str, Any]:
    """Read KEY=VALUE settings. A value that is not TOML is taken as text, since a shell removes the quotes."""
    changes: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"The setting {setting} has no value: write it as in network.units=64.")
        try:
            changes[key] = tomllib.loads(f"value = {value}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            words = [word.strip() for word in value.strip("[]").split(",")]
            changes[key] = words if value.startswith("[") else value
    return changes
