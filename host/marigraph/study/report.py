"""A study's HTML report."""

from collections.abc import Callable
from datetime import UTC, datetime

import pandas as pd

from marigraph.plotting import styled_figure
from marigraph.report import Report
from marigraph.study import baselines, plots
from marigraph.study.features import channels
from marigraph.study.gaps import trim_and_interpolate
from marigraph.study.lags import acf, correlation_matrix, pacf
from marigraph.study.learners import TITLES, row_limit
from marigraph.study.results import NOT_LIVE, StationResult, Study
from marigraph.study.significance import format_scores
from marigraph.study.stationarity import adf
from marigraph.text import counted, listed
from marigraph.trends import fit_trend
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_YEAR, MILLIMETRES_PER_METRE

SIGNIFICANCE_LEVEL = 0.05
FIGURE_WIDTH_IN = 5.2  # The text of a wider figure is too small to read on a phone.
SHOWN_STEPS = 168
MAX_CORRELOGRAM_LAG = 48
MAX_MATRIX_LAGS = 6
MAX_NAMES_IN_TITLE = 3
MIN_YEAR_COVERAGE = 0.75  # of its steps, for a year to have a mean
AS_PUBLISHED = (
    "As published: not achievable live. The whole series was decomposed first, "
    "so the models' inputs hold part of what they forecast."
)
CAUSAL = "Causal: each forecast decomposes only its own past, and nothing is fitted to the test period beforehand."


def study_report(study: Study) -> Report:
    """Lay out the page."""
    recipe = study.recipe
    names = [station.name for station in study.stations]
    place = listed(names) if len(names) <= MAX_NAMES_IN_TITLE else counted(len(names), "station")
    report = Report(
        f"{recipe.title}{_live_label(study.as_published)} at {place}",
        f"Forecasts of sea level {counted(recipe.lead, recipe.step)} ahead. {recipe.about} "
        f"Made on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC.",
        AS_PUBLISHED if study.as_published else "",
    )
    report.heading("Findings")
    if study.quick:
        report.warning("This was a quick run, on few rows and with short training. Run it in full before quoting it.")
    report.text("The baselines use only the past; the recipe's models do not." if study.as_published else CAUSAL)
    report.items([finding(station) for station in study.stations])
    for station in study.stations:
        report.heading(station.name)
        report.items(_provenance(station))
        _add_scores(report, station)
        _add_forecasts(report, station)
        _add_inputs(report, station, study.as_published)
        _add_training(report, station)
    report.heading("Recipe")
    report.text("Every setting of this run. Saved as a .toml file, it is a recipe.")
    report.code((study.stations[0].recipe if len(study.stations) == 1 else recipe).as_toml())
    return report


def finding(station: StationResult) -> str:
    """Return a sentence that says whether the paper's own model helps at this station."""
    scores = station.scores()
    own = station.models[0]
    baseline = scores.loc[station.default].to_dict()
    verdict = _verdict(-baseline["dm"], baseline["p_value"])
    verdict += " from" if verdict.endswith("different") else " than"
    own_mm = MILLIMETRES_PER_METRE * scores.rmse[own]
    baseline_mm = MILLIMETRES_PER_METRE * baseline["rmse"]
    return (
        f"{station.name}: {own} is {verdict} “{station.default}”, "
        f"with an RMSE of {own_mm:.1f} mm against {baseline_mm:.1f} mm."
    )


def _live_label(as_published: bool) -> str:
    return f" ({NOT_LIVE})" if as_published else ""


def _provenance(station: StationResult) -> list[str]:
    position = [
        f"{name} {degrees:.2f}°"
        for name, degrees in (("latitude", station.latitude), ("longitude", station.longitude))
        if degrees is not None
    ]
    times = station.record.times
    return [
        f"Place: {', '.join([station.name, *position])}.",
        f"Input: {', '.join(file.name for file in station.files) or 'a table given in Python'}.",
        f"Record: {times[0]:%Y-%m-%d} to {times[-1]:%Y-%m-%d}, by the {station.recipe.step}.",
        f"Method: {station.recipe.title}. The recipe at the end of this page has every setting.",
    ]


def _verdict(statistic: float, p_value: float) -> str:
    if p_value >= SIGNIFICANCE_LEVEL:
        return "not significantly different"
    return "significantly better" if statistic < 0 else "significantly worse"


def _add_scores(report: Report, station: StationResult) -> None:
    scores = station.scores()
    table, formats = format_scores(scores)
    # The scores are in several narrow tables, with the main ones first, so that they can be read on a phone.
    errors = [name for name in table.columns if name.endswith("(mm)")]
    report.text(f"Errors at the {scores.n.iloc[0]:,} test times for which every model has a forecast:")
    report.table(table[errors], formats=formats)
    report.text(f"Diebold–Mariano tests of squared error against {station.models[0]}, at 5%:")
    tests = table.assign(Verdict=list(map(_verdict, table.DM, table.p))).iloc[1:]
    report.table(tests[["Verdict", "DM", "p"]], formats=formats)
    report.text(
        "The papers' other scores. d is Willmott's index, NS is Nash–Sutcliffe and LM is Legates–McCabe; for these, 1 "
        "is perfect. RRMSE and MAPE depend on the datum."
    )
    report.table(table[["r", "d", "NS"]], formats=formats)
    report.table(table[["LM", "RRMSE (%)", "MAPE (%)"]], formats=formats)
    if station.recipe.step == "month":
        report.text(
            "The default forecaster works on hours. For months it is replaced by the same idea: the seasons and a "
            f"trend, with a ridge regression on the last {baselines.SEASONAL_LAGS} residuals."
        )
    else:
        report.text("The default forecaster is run as the host runs it, so it goes on learning from the test's past.")
    report.text(
        f"Autoregression is a ridge regression on the last {baselines.AUTOREGRESSION_LAGS[station.recipe.step]} "
        "levels, with no decomposition, tide or weather. A method that cannot beat it gains nothing from its modes."
    )


def _add_forecasts(report: Report, station: StationResult) -> None:
    report.heading("Forecasts", 3)
    own = station.models[0]
    shown = station.forecasts[["observed", *station.models, station.default]].dropna()
    height = 0.5 + 2.3 * plots.grid_shape(len(station.models) + 1)[0]
    caption = f"Forecast against observed (at most {plots.MAX_POINTS:,} points are drawn); grey is a perfect forecast."
    _add_figure(report, height, caption, plots.scatter, shown)
    _add_figure(report, height, "How large the errors are.", plots.error_histograms, shown)
    end = shown[["observed", own, station.default]].reindex(station.record.times[station.record.test_start :])
    _add_figure(report, 4.5, "The end of the test.", plots.time_series, end.loc[: shown.index[-1]].iloc[-SHOWN_STEPS:])
    steps = HOURS_PER_YEAR if station.recipe.step == "hour" else 12
    observed = _annual(station.record.table[["level"]], MIN_YEAR_COVERAGE * steps).level
    if observed.count() >= 2:
        caption = (
            "Annual means, and the model's track through the test. Any short forecast tracks them closely, which "
            "says nothing of skill years ahead."
        )
        try:
            trend = fit_trend(station.record.table.level)
            caption += " ".join([" The rate and its 95% interval are found as by marigraph trend.", *trend.notes])
            observed = trend.annual.reindex(observed.index)  # without the faults and steps that the line leaves out
        except InputError as error:
            trend = None
            caption = f"{caption} {error}"
        _add_figure(
            report, 4, caption, plots.annual_means, observed, _annual(shown[["observed", own]], steps / 4), trend
        )


def _annual(levels: pd.DataFrame, least: float) -> pd.DataFrame:
    years = levels.groupby(pd.DatetimeIndex(levels.index).year)
    return years.mean().where(years.count() >= least)


def _add_inputs(report: Report, station: StationResult, as_published: bool) -> None:
    report.heading("Inputs", 3)
    recipe = station.recipe
    encoder = station.encoder
    training = channels(station.record.table.iloc[: station.record.train_end], recipe)
    lines = [f"Channels: {', '.join(encoder.names)}.", f"Lags: {', '.join(f't-{lag}' for lag in encoder.lags)}."]
    if absent := [name for name in training.columns if name not in encoder.names]:
        lines.append(f"Left out, since the training period has too little of them: {', '.join(absent)}.")
    motion = f"corrected for land motion of {recipe.land_motion:+g} mm a year (uplift is positive)"
    lines.append(f"Levels are {motion if recipe.land_motion else 'not corrected for land motion'}.")
    if recipe.remove_tide:
        lines.append(f"The models forecast what is left without the {'tide' if recipe.step == 'hour' else 'seasons'}.")
    level = trim_and_interpolate(training.level)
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
    most = min(MAX_CORRELOGRAM_LAG, len(level) // 2)
    caption = "Of the training levels. White noise would stay within the grey band."
    _add_figure(report, 3, caption, plots.correlogram, acf(level, most), pacf(level, most), len(level))
    matrix = correlation_matrix(training[encoder.names], encoder.lags[:MAX_MATRIX_LAGS])
    _add_figure(report, 4.5, "Correlations in the training period.", plots.correlations, matrix)
    _add_modes(report, station, as_published)


def _add_modes(report: Report, station: StationResult, as_published: bool) -> None:
    recipe = station.recipe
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
        parts = parts.reindex(station.record.table.loc[parts.index[0] : parts.index[-1]].index)
        _add_figure(report, 0.6 + 0.65 * len(parts.columns), caption, plots.modes, parts)
    if station.boruta is not None:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in station.boruta.verdict.value_counts().items())
        label = _live_label(as_published)
        caption = f"Boruta{label}: {counts}. Kept, with all their lags: {', '.join(station.features)}."
        _add_figure(report, 6, caption, plots.boruta, station.boruta)


def _add_training(report: Report, station: StationResult) -> None:
    report.heading("Training", 3)
    recipe = station.recipe
    record = station.record
    form = "%Y-%m-%d" if recipe.step == "hour" else "%Y-%m"
    periods = [
        (name.capitalize(), *record.times[rows[[0, -1]] + recipe.lead].strftime(form), available, len(rows))
        for name, (rows, available) in record.periods.items()
    ]
    counts = pd.DataFrame(periods, columns=["Period", "From", "To", "Usable rows", "Rows used"])
    report.table(counts, formats={"Usable rows": ",", "Rows used": ","})
    used = len(record.training.rows)
    caps = [
        f"{name.capitalize()} windows were thinned: {len(rows):,} of {available:,} were drawn at random."
        for name, (rows, available) in record.periods.items()
        if len(rows) < available
    ]
    limits = {TITLES[name]: row_limit(name, recipe) for name in recipe.models}
    limits |= {"Boruta": recipe.boruta.rows if recipe.boruta else used, "Autoregression": baselines.AUTOREGRESSION_ROWS}
    caps += [f"{name} was capped at {limit:,} training rows." for name, limit in limits.items() if limit < used]
    steps = recipe.limits.test
    if steps and len(record.table) - record.test_start == steps:
        caps.append(f"The test was ended after {steps:,} {recipe.step}s.")
    steps = recipe.limits.default_history
    if steps and steps < record.test_start and recipe.step == "hour":
        caps.append(f"The default forecaster was given only the last {steps:,} hours before the test.")
    report.items(caps or ["No rows were capped or thinned."])
    for name, search in station.searches.items():
        table = search.assign(rmse=MILLIMETRES_PER_METRE * search.rmse)
        table = table.rename(columns={"rmse": "Validation RMSE (mm)", "best_epoch": "Best epoch of each seed"})
        caption = f"{name}. The settings with the least validation error were tested." if len(table) > 1 else name
        report.text(caption)
        report.table(table, formats={"Validation RMSE (mm)": ".1f"})


def _add_figure(report: Report, height: float, caption: str, plot: Callable[..., None], *values: object) -> None:
    with styled_figure((FIGURE_WIDTH_IN, height)) as figure:
        plot(figure, *values)
        report.figure(figure, caption)
