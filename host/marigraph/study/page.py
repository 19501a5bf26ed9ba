"""A study's HTML report."""

from collections.abc import Callable

import pandas as pd

from marigraph.plotting import styled_figure
from marigraph.report import Report
from marigraph.study import baselines, plots
from marigraph.study.features import channels
from marigraph.study.gaps import unbroken
from marigraph.study.lags import acf, correlation_matrix, pacf
from marigraph.study.learners import TITLES, row_limit
from marigraph.study.results import NOT_LIVE, StationResult, Study
from marigraph.study.significance import readable
from marigraph.study.stationarity import adf
from marigraph.trends import fit_trend
from marigraph_core.errors import InputError

SIGNIFICANT = 0.05
SHOWN_STEPS = 168
YEAR_COVER = 0.75  # of its steps, for a year to have a mean
AS_PUBLISHED = (
    "As published: not achievable live. The whole series was decomposed first, "
    "so the models' inputs hold part of what they forecast."
)
CAUSAL = "Causal: each forecast decomposes only its own past, and nothing is fitted to the test period beforehand."


def study_report(study: Study) -> Report:
    recipe = study.recipe
    ahead = f"{recipe.lead} {recipe.step}{'s' * (recipe.lead > 1)} ahead"
    title = recipe.title + f" ({NOT_LIVE})" * study.as_published
    report = Report(title, f"Forecasts of sea level {ahead}. {recipe.about}", AS_PUBLISHED * study.as_published)
    report.heading("Findings")
    if study.quick:
        report.warning("This was a quick run, on few rows and with short training. Run it in full before quoting it.")
    report.text("The baselines use only the past; the recipe's models do not." if study.as_published else CAUSAL)
    report.items([finding(station) for station in study.stations])
    for station in study.stations:
        report.heading(station.name)
        _skill(report, station)
        _forecasts(report, station)
        _inputs(report, station, study.as_published)
        _training(report, station)
    report.heading("Recipe")
    report.text("Every setting of this run. Saved as a .toml file, it is a recipe.")
    report.code((study.stations[0].recipe if len(study.stations) == 1 else recipe).as_toml())
    return report


def finding(station: StationResult) -> str:
    """Whether the paper's own model helps here, in a sentence."""
    scores, own = station.scores(), station.models[0]
    rival = scores.loc[station.default].to_dict()
    verdict = _verdict(-rival["dm"], rival["p_value"])
    verdict += " from" if verdict.endswith("different") else " than"
    return (
        f"{station.name}: {own} is {verdict} “{station.default}”, "
        f"with an RMSE of {1000 * scores.rmse[own]:.1f} mm against {1000 * rival['rmse']:.1f} mm."
    )


def _verdict(statistic: float, p_value: float) -> str:
    if p_value >= SIGNIFICANT:
        return "not significantly different"
    return "significantly better" if statistic < 0 else "significantly worse"


def _skill(report: Report, station: StationResult) -> None:
    scores = station.scores()
    table, forms = readable(scores)
    caption = (
        f"On the {scores.n.iloc[0]:,} test times that all forecast. d is Willmott's index, NS Nash–Sutcliffe and LM "
        "Legates–McCabe: 1 is perfect. RRMSE and MAPE depend on the datum."
    )
    report.table(table.drop(columns=["DM", "p"]), caption, forms)
    tests = table[["DM", "p"]].assign(Verdict=list(map(_verdict, table.DM, table.p))).iloc[1:]
    report.table(tests, f"Diebold–Mariano tests of squared error against {station.models[0]}, at 5%.", forms)
    if station.recipe.step == "month":
        report.text(
            "The default forecaster works on hours. In its place stands the same idea for months: the seasons and a "
            f"trend, with a ridge regression on the last {baselines.SEASONAL_LAGS} residuals."
        )
    else:
        report.text("The default forecaster is run as the host runs it, so it goes on learning from the test's past.")
    report.text(
        f"Autoregression is a ridge regression on the last {baselines.AUTOREGRESSION_LAGS[station.recipe.step]} "
        "levels, with no decomposition, tide or weather. A method that cannot beat it gains nothing from its modes."
    )


def _forecasts(report: Report, station: StationResult) -> None:
    report.heading("Forecasts", 3)
    own, shown = station.models[0], station.forecasts[["observed", *station.models, station.default]].dropna()
    height = 0.5 + 2.8 * plots.grid_shape(len(station.models) + 1)[0]
    caption = f"Forecast against observed (at most {plots.MOST_POINTS:,} points are drawn); grey is a perfect forecast."
    _draw(report, height, caption, plots.scatter, shown)
    _draw(report, height, "How large the errors are.", plots.error_histograms, shown)
    end = shown[["observed", own, station.default]].reindex(station.layout.times[station.layout.test_start :])
    _draw(report, 4.5, "The end of the test.", plots.time_series, end.loc[: shown.index[-1]].iloc[-SHOWN_STEPS:])
    steps = 8766 if station.recipe.step == "hour" else 12
    observed = _annual(station.layout.table[["level"]], YEAR_COVER * steps).level
    if observed.count() >= 2:
        caption = (
            "Annual means, and the model's track through the test. Any short forecast tracks them closely, which "
            "says nothing of skill years ahead."
        )
        try:
            trend = fit_trend(station.layout.table.level)
            caption += " ".join([" The rate and its 95% interval are found as by marigraph trend.", *trend.notes])
            observed = trend.annual.reindex(observed.index)  # without the faults and steps that the line leaves out
        except InputError as error:
            trend, caption = None, f"{caption} {error}"
        _draw(report, 4, caption, plots.annual_means, observed, _annual(shown[["observed", own]], steps / 4), trend)


def _annual(levels: pd.DataFrame, least: float) -> pd.DataFrame:
    years = levels.groupby(pd.DatetimeIndex(levels.index).year)
    return years.mean().where(years.count() >= least)


def _inputs(report: Report, station: StationResult, as_published: bool) -> None:
    report.heading("Inputs", 3)
    recipe, encoder = station.recipe, station.encoder
    training = channels(station.layout.table.iloc[: station.layout.train_end], recipe)
    lines = [f"Channels: {', '.join(encoder.names)}.", f"Lags: {', '.join(f't-{lag}' for lag in encoder.lags)}."]
    if absent := [name for name in training.columns if name not in encoder.names]:
        lines.append(f"Left out, since the training period has too little of them: {', '.join(absent)}.")
    motion = f"corrected for land motion of {recipe.land_motion:+g} mm a year (uplift is positive)"
    lines.append(f"Levels are {motion if recipe.land_motion else 'not corrected for land motion'}.")
    if recipe.remove_tide:
        lines.append(f"The models forecast what is left without the {'tide' if recipe.step == 'hour' else 'seasons'}.")
    level = unbroken(training.level)
    try:
        test = adf(level)
        lines.append(
            f"ADF test of the training levels: {test.statistic:.2f} with {test.lags} lags, against "
            f"{test.critical['5%']:.2f} at 5% (p = {test.p_value:.4f}), so a unit root is "
            f"{'rejected' if test.stationary else 'not rejected'}."
        )
    except InputError as error:
        lines.append(f"No ADF test: {error}")
    report.items(lines)
    most = min(48, len(level) // 2)
    caption = "Of the training levels. White noise would stay within the grey band."
    _draw(report, 3, caption, plots.correlogram, acf(level, most), pacf(level, most), len(level))
    matrix = correlation_matrix(training[encoder.names], encoder.lags[:6])
    _draw(report, 5.5, "Correlations in the training period.", plots.correlations, matrix)
    if len(station.modes.columns):
        caption = (
            f"The level's modes (m) at the end of the test, from the whole series ({NOT_LIVE})."
            if as_published
            else "The level's modes (m) at the end of the test, as the models saw them: each point is the newest value "
            f"from its own window of {recipe.decomposition.window} {recipe.step}s. At a window's edge a "
            "decomposition cannot keep periods apart, so one oscillation shows in several."
        )
        if not as_published and recipe.decomposition.bands:
            periods = ", ".join(f"{period:g}" for period in sorted(recipe.decomposition.bands, reverse=True))
            caption += f" Modes are pooled in bands that meet at periods of {periods} {recipe.step}s."
        parts = station.modes.rename(columns=lambda name: name.removeprefix("level "))
        parts = parts.reindex(station.layout.table.loc[parts.index[0] : parts.index[-1]].index)
        _draw(report, 0.6 + 0.65 * len(parts.columns), caption, plots.modes, parts)
    if station.boruta is not None:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in station.boruta.verdict.value_counts().items())
        label = f" ({NOT_LIVE})" * as_published
        caption = f"Boruta{label}: {counts}. Kept, with all their lags: {', '.join(station.features)}."
        _draw(report, 6, caption, plots.boruta, station.boruta)


def _training(report: Report, station: StationResult) -> None:
    report.heading("Training", 3)
    recipe, layout = station.recipe, station.layout
    form = "%Y-%m-%d" if recipe.step == "hour" else "%Y-%m"
    periods = [
        (name.capitalize(), *layout.times[rows[[0, -1]] + recipe.lead].strftime(form), available, len(rows))
        for name, (rows, available) in layout.periods.items()
    ]
    counts = pd.DataFrame(periods, columns=["Period", "From", "To", "Usable rows", "Rows used"])
    report.table(counts, formats={"Usable rows": ",", "Rows used": ","})
    used = len(layout.training.rows)
    caps = [
        f"{name.capitalize()} windows were thinned: {len(rows):,} of {available:,} were drawn at random."
        for name, (rows, available) in layout.periods.items()
        if len(rows) < available
    ]
    limits = {TITLES[name]: row_limit(name, recipe) for name in recipe.models}
    limits |= {"Boruta": recipe.boruta.rows if recipe.boruta else used, "Autoregression": baselines.AUTOREGRESSION_ROWS}
    caps += [f"{name} was capped at {limit:,} training rows." for name, limit in limits.items() if limit < used]
    if (steps := recipe.limits.test) and len(layout.table) - layout.test_start == steps:
        caps.append(f"The test was ended after {steps:,} {recipe.step}s.")
    if (steps := recipe.limits.default_history) and steps < layout.test_start and recipe.step == "hour":
        caps.append(f"The default forecaster was given only the last {steps:,} hours before the test.")
    report.items(caps or ["No rows were capped or thinned."])
    for name, search in station.searches.items():
        table = search.assign(rmse=1000 * search.rmse)
        table = table.rename(columns={"rmse": "Validation RMSE (mm)", "best_epoch": "Best epoch of each seed"})
        caption = f"{name}. The settings with the least validation error were tested." if len(table) > 1 else name
        report.table(table, caption, {"Validation RMSE (mm)": ".1f"})


def _draw(report: Report, height: float, caption: str, plot: Callable[..., None], *values: object) -> None:
    with styled_figure((9.5, height)) as figure:
        plot(figure, *values)
        report.figure(figure, caption)
