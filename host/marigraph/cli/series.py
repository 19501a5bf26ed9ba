"""`marigraph series`: the steps of the papers' methods, one at a time."""

import datetime
from pathlib import Path

import click

from marigraph.cli._options import Source, json_option, output_option, plot_option, reads_levels
from marigraph.cli._recipes import print_scores, recipe_changes, recipe_options
from marigraph.cli._series import inputs_option, split_names, step_option
from marigraph.cli._show import print_json, print_table, progress
from marigraph_core.commands import INPUT_FILE, OUTPUT_FILE
from marigraph_core.errors import InputError

MODELS = ["cnn-bilstm", "stacked-bilstm", "mlr", "mlp", "svr", "random-forest", "gradient-boosting", "adaboost"]

one_column = click.option("--of", "name", default="level", metavar="NAME", help="The column.  [default: level]")
lags_option = click.option(
    "--lags", type=click.IntRange(1, 200), default=3, show_default=True, help="Earlier steps to include."
)


@click.group(epilog="Example: marigraph series adf levels.csv --step month")
def command() -> None:
    """The steps of a study, one at a time.

    Those that need an unbroken series fill its gaps by linear interpolation first.
    """


@command.command(epilog="Example: marigraph series fill levels.csv --month-limit 1000 -o filled.csv")
@reads_levels
@click.option("--longest", type=click.IntRange(0), default=72, show_default=True, help="Steps; longer gaps stay.")
@click.option("--month-limit", type=click.IntRange(0), help="Empty a month with more missing values than this.")
@step_option
@output_option(required=True)
@json_option
def fill(source: Source, longest: int, month_limit: int | None, step: str | None, output: Path, as_json: bool) -> None:
    """Fill gaps by the papers' rules, into the columns level_filled, pressure_filled and so on.

    A filled value is drawn from later ones. So the measured columns keep their gaps, and other commands read those.
    """
    from marigraph.formats import write
    from marigraph.study.series import fill_beside_measured

    table, counts = fill_beside_measured(source.read(), step, longest, month_limit)
    write(table.round(6), output)
    if as_json:
        print_json(counts)
    else:
        print_table(["Column", "Filled", "Still missing"], [(name, *count.values()) for name, count in counts.items()])


@command.command(epilog="Example: marigraph series adf 1160.rlrdata")
@reads_levels
@one_column
@click.option("--lags", type=click.IntRange(0), help="Lagged changes in the regression.  [default: by AIC]")
@click.option("--trend", is_flag=True, help="Test about a line, not a constant.")
@step_option
@json_option
def adf(source: Source, name: str, lags: int | None, trend: bool, step: str | None, as_json: bool) -> None:
    """Test for stationarity (augmented Dickey-Fuller)."""
    from marigraph.study import stationarity
    from marigraph.study.series import complete_series

    test = stationarity.adf(complete_series(source.read(), step, name), lags, trend=trend)
    if as_json:
        print_json(vars(test) | {"stationary": test.stationary})
        return
    rows = [("Statistic", f"{test.statistic:.4f}"), ("p", f"{test.p_value:.6f}"), ("Lags", test.lags)]
    critical = [(f"Critical value ({level})", f"{value:.4f}") for level, value in test.critical.items()]
    print_table(["", ""], [*rows, ("Observations", test.observations), *critical])
    click.echo(f"A unit root is {'rejected: the series is stationary' if test.stationary else 'not rejected'} at 5%.")


@command.command("lags", epilog="Example: marigraph series lags levels.csv --plot lags.png")
@reads_levels
@one_column
@click.option("--most", type=click.IntRange(1), default=24, show_default=True, help="The longest lag to look at.")
@click.option("--count", type=click.IntRange(1), default=3, show_default=True, help="How many lags to choose.")
@step_option
@plot_option
@json_option
def choose(
    source: Source, name: str, most: int, count: int, step: str | None, plot: Path | None, as_json: bool
) -> None:
    """Choose lags by autocorrelation (ACF and PACF)."""
    from marigraph.study import lags, plots
    from marigraph.study.series import complete_series

    series = complete_series(source.read(), step, name)
    acf = lags.acf(series, most)
    pacf = lags.pacf(series, most)
    chosen = lags.choose_lags(series, count, most)
    if plot:
        from marigraph.plotting import figure

        with figure(plot, (10, 3.5)) as drawing:
            plots.correlogram(drawing, acf, pacf, len(series))
    if as_json:
        print_json({"chosen": chosen, "bound": lags.white_noise_bound(len(series)), "acf": acf, "pacf": pacf})
    else:
        rows = [(lag, acf[lag], pacf[lag], "chosen" if lag in chosen else "") for lag in range(1, most + 1)]
        print_table(["Lag", "ACF", "PACF", ""], rows)


@command.command(epilog="Example: marigraph series correlate levels.csv --plot matrix.png")
@reads_levels
@lags_option
@step_option
@plot_option
@json_option
def correlate(source: Source, lags: int, step: str | None, plot: Path | None, as_json: bool) -> None:
    """Correlate the level, its lags and the weather."""
    from marigraph.study import plots
    from marigraph.study.series import lag_correlations

    matrix = lag_correlations(source.read(), step, lags)
    if plot:
        from marigraph.plotting import figure

        with figure(plot, (10, 7)) as drawing:
            plots.correlations(drawing, matrix)
    if as_json:
        print_json(matrix.to_dict())
    else:
        print_table(["", *matrix.columns], matrix.itertuples())


@command.command("boruta", epilog="Example: marigraph series boruta levels.csv --lags 6 --plot boruta.png")
@reads_levels
@lags_option
@inputs_option("The columns to try.  [default: level and weather]")
@click.option("--rows", type=click.IntRange(10), default=5000, show_default=True, help="The most rows to draw.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@step_option
@plot_option
@json_option
def select(
    source: Source,
    lags: int,
    inputs: str | None,
    rows: int,
    seed: int,
    step: str | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Find which earlier values predict the level."""
    from marigraph.study import plots
    from marigraph.study.series import select_lagged_features

    verdicts, rows_used = select_lagged_features(source.read(), step, split_names(inputs), lags, rows, seed)
    if plot:
        from marigraph.plotting import figure

        with figure(plot, (10, 7)) as drawing:
            plots.boruta(drawing, verdicts)
    if as_json:
        print_json({"rows": rows_used, "features": verdicts.reset_index().to_dict("records")})
    else:
        header = ["Feature", "Verdict", "Importance", "Best shadow", "Hits", "Rounds"]
        print_table(header, verdicts.itertuples(), title=f"On {rows_used:,} complete rows")


@command.command(epilog="Example: marigraph series fit cnn-bilstm levels.csv --save network.npz -o forecasts.csv")
@click.argument("model", type=click.Choice(MODELS, False), metavar="MODEL")
@reads_levels
@click.option("--recipe", "base", metavar="RECIPE", help="Make the inputs as this recipe does.")
@click.option(
    "--step", type=click.Choice(["hour", "month"]), help="[default: the recipe's, or hour unless the files are monthly]"
)
@recipe_options
@click.option("--save", type=OUTPUT_FILE, help="Keep a network in this .npz file.")
@output_option("Write the test's forecasts.")
@json_option
def fit(
    model: str,
    source: Source,
    base: str | None,
    step: str | None,
    settings: tuple[str, ...],
    land_motion: float | None,
    train_end: datetime.datetime | None,
    validation_end: datetime.datetime | None,
    save: Path | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Train one model, and score it on the test period.

    MODEL is cnn-bilstm, stacked-bilstm, mlr, mlp, svr, random-forest, gradient-boosting or adaboost.
    With no recipe it sees the last three values of the level and the weather, undecomposed.
    """
    from typing import get_args

    from marigraph.formats import write
    from marigraph.study.model import Model
    from marigraph.study.recipe import NETWORKS, Recipe, load_recipe
    from marigraph.study.significance import compare
    from marigraph.study.steps import Weather, is_monthly

    if save and model not in NETWORKS:
        raise InputError("Only the networks can be saved: leave out --save.")
    table = source.read()
    plain = Recipe(inputs=list(get_args(Weather)), step="month" if is_monthly(table) else "hour")
    recipe = load_recipe(base) if base else plain
    changes = recipe_changes(settings, land_motion, train_end, validation_end)
    recipe = recipe.changed({"step": step or recipe.step} | changes | {"models": [model]})
    with progress("Training"):
        trained = Model.fit(recipe, table)
        forecasts = trained.predict_test(table)
    if save:
        trained.save(save)
    if output:
        write(forecasts.round({"level": 5, "observed": 5}), output)
    scores = compare(forecasts[["observed", "level"]].rename(columns={"level": model}), model, recipe.lead)
    if as_json:
        print_json(scores.reset_index().to_dict("records"))
    else:
        print_scores(scores)


@command.command(epilog="Example: marigraph series predict network.npz levels.csv -o forecasts.csv")
@click.argument("model", type=INPUT_FILE)
@reads_levels
@output_option(required=True)
def predict(model: Path, source: Source, output: Path) -> None:
    """Forecast from every step with a saved network."""
    from marigraph.formats import write
    from marigraph.study.model import Model

    write(Model.load(model).predict(source.read()).round({"level": 5, "observed": 5}), output)


@command.command(epilog="Example: marigraph series score observed.csv ours.csv theirs.csv")
@reads_levels
@click.option("--lead", type=click.IntRange(1), default=1, show_default=True, help="Steps ahead that they were made.")
@json_option
def score(source: Source, lead: int, as_json: bool) -> None:
    """Score forecasts, and test their differences.

    The first FILE holds the observed levels, and each other a forecast of them, by the time forecast. Each forecast is
    tested against the first (Diebold-Mariano): a negative DM is better.
    """
    import pandas as pd

    from marigraph.study.significance import compare

    if len(set(source.files)) < max(len(source.files), 2):
        raise InputError("Give the file of observed levels, then each file of forecasts once.")
    observed, *forecasts = (Source((file,), source.options).read().level for file in source.files)
    names = [str(file) for file in source.files[1:]]
    table = pd.concat([observed, *forecasts], axis=1, keys=["", *names], join="inner")
    scores = compare(table, names[0], lead, observed="")
    if as_json:
        print_json(scores.reset_index().to_dict("records"))
    else:
        print_scores(scores, f"On {scores.n.iloc[0]:,} shared times")
