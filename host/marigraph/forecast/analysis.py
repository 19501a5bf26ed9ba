"""Fitting the tide and the residual's spectrum together, from a day of levels or from decades."""

from dataclasses import dataclass

import numpy as np

from marigraph.forecast.bands import PATHS, Theory
from marigraph.forecast.harmonics import Harmonics, Lines
from marigraph.forecast.prior import Prior, Published, expected_scales, tide_excess
from marigraph.forecast.record import HORIZON, YEAR, Array, Hours, Record, lags, latest
from marigraph.forecast.surge import Surge

ORDER = 12  # of the filter that whitens the residual, so that a storm does not count as many independent hours
MINOR_AFTER, SIDEBANDS_AFTER = 60 * 24, 2 * YEAR  # hours of levels
PEAK, MOST_MISSED = 70, 100  # times the power around it: weaker peaks were not found to last
JOLT_SIZES, JOLT_LEAST = 17, 0.2  # a jolt is so many usual changes of slope, and at least so many metres
GROSS_SIZES = 8  # the same, before there is a tide to take out


@dataclass(frozen=True)
class Analysis:
    harmonics: Harmonics
    surge: Surge
    jolt: float
    doubt: Array  # a square root of the covariance of the constants, real parts first

    def theory(self, record: Record, service: float) -> Theory:
        """The errors to expect in the `service` hours until the next fit."""
        memory = len(self.surge.weights)
        first = record.source.last + int(service / 2) + 1 - memory
        wrong = _tide_errors(self.harmonics.lines, self.doubt, first, memory + 4 * HORIZON, PATHS)
        # Once the main lines are settled, the tide's own unsteadiness is about as large as the doubt that is left.
        # A large tide's prior holds most of that already.
        small = 1 / tide_excess(record.source.level)
        wrong *= np.sqrt(1 + small * 1.5 * len(record) / (len(record) + 480) + (1 - small) * 0.2)
        spread = np.sqrt(max(np.var(record.residual), self.surge.covariance[0]) + np.mean(wrong[:, -HORIZON:] ** 2))
        weather = self.surge.draw(PATHS, np.random.default_rng(0))
        return Theory(self.surge.errors(weather), self.surge.errors(wrong[:, : memory + HORIZON]), float(spread))


def _tide_errors(lines: Lines, doubt: Array, first: float, count: int, draws: int) -> Array:
    """Paths by which a fitted tide could be wrong, for `count` hours from `first`."""
    waves = lines.over(first, count)
    wrong = doubt @ np.random.default_rng(1).standard_normal((len(doubt), draws))
    return np.asarray((np.hstack([waves.real, -waves.imag]) @ wrong).T)


def analyse(hours: Hours, latitude: float, published: Published | None) -> Analysis:
    """Each round weighs the levels by the last round's residual, and leaves out the hours that it found disturbed."""
    count, excess = np.isfinite(hours.level).sum(), tide_excess(hours.level)
    main = Prior.of(latitude, minor=published is not None, sidebands=False, excess=excess)
    whole = main
    if count >= MINOR_AFTER:
        whole = Prior.of(latitude, minor=True, sidebands=count >= SIDEBANDS_AFTER, excess=excess)
    expected = expected_scales(published is not None, excess)
    surge, scales = Surge.expected(latitude), expected
    usable = _record(hours, np.zeros(len(hours) + HORIZON), GROSS_SIZES)[0].trainable
    rounds = [main, main, whole]
    for prior in rounds:
        lines = prior.lines
        start = published.on(lines, hours.last) if published else np.zeros(len(lines.offsets), complex)
        known = Harmonics(lines, start, float(np.nanmedian(hours.level)))
        rest = hours.level - (known.hourly(hours.start, len(hours)) if published else known.mean)
        gram, moments = _normal_equations(lines, hours.start, np.where(usable, rest, np.nan), surge)
        found, doubt, scales = _posterior(gram, moments, prior, scales, expected)
        harmonics = Harmonics(lines, start + found, 0.0)
        tide = harmonics.hourly(hours.start, len(hours) + HORIZON)
        # Sea level drifts, and a gauge may be moved: the mean is that of the last year.
        harmonics = Harmonics(lines, start + found, float((hours.level - tide[:-HORIZON])[usable][-YEAR:].mean()))
        record, jolt = _record(hours, tide + harmonics.mean, JOLT_SIZES)
        swallowed = _tide_errors(lines, doubt, hours.start, len(hours), 8) if len(hours) < YEAR / 2 else np.empty(0)
        surge, usable = Surge.fit(record, latitude, swallowed), record.trainable
        if prior is whole and count >= SIDEBANDS_AFTER and (missed := _missed_lines(record, lines)):
            rounds.append(whole.plus(missed))
    return Analysis(harmonics, surge, jolt, doubt)


def _record(hours: Hours, tide: Array, sizes: float) -> tuple[Record, float]:
    """The record, with a jolt at so many times its usual change of slope."""
    plain = Record(hours, tide, np.inf)
    jolt = max(sizes * float(np.median(plain.bend[plain.known])), JOLT_LEAST)
    return Record(hours, tide, jolt), jolt


def _missed_lines(record: Record, lines: Lines) -> list[tuple[str, float]]:
    """The sharpest peaks left in the residual's spectrum: every estuary has compounds of its own."""
    size = 1 << (4 * len(record)).bit_length()
    changes = np.where(record.trainable[1:], np.diff(record.residual), 0)
    power = np.abs(np.fft.rfft(changes, size)[:-1]) ** 2 + 1e-12
    width = 1 << (size // len(record) * 32).bit_length()
    usual = np.median(power.reshape(-1, width), axis=1) / np.log(2)
    usual = np.maximum(usual, np.maximum(np.roll(usual, 1), np.roll(usual, -1)))  # a hump is not a line
    height = np.log(power / usual.repeat(width))
    peaks = 1 + np.flatnonzero(height[1:-1] > np.maximum(height[:-2], height[2:]).clip(np.log(PEAK)))
    taken, missed = [0.0, *lines.frequencies], []
    for peak in peaks[np.argsort(-height[peaks])][: 4 * MOST_MISSED]:
        before, top, after = np.log(power[peak - 1 : peak + 2])
        frequency = (peak + np.clip((before - after) / (2 * (before - 2 * top + after) - 1e-12), -1, 1)) / size
        if np.abs(np.array(taken) - frequency).min() > 0.9 / len(record):
            taken.append(frequency)
            missed.append(("S2", frequency - 1 / 12))
    return missed[:MOST_MISSED]


def _normal_equations(lines: Lines, first: float, levels: Array, surge: Surge) -> tuple[Array, Array]:
    """Least squares for the whitened levels, in the real and then the imaginary parts of the constants.

    A line is its value at midnight times a turn through the day, and a filter only scales it. So all the days with no
    gap make one product of two small matrices, and only the hours of the other days are written out.
    """
    day, clock = divmod(first, 24)
    levels = np.pad(levels, (int(clock), -(int(clock) + len(levels)) % 24), constant_values=np.nan)
    known, rows = np.isfinite(levels), np.arange(len(levels))
    order = np.clip(rows - latest(~known) - 1, 0, ORDER)  # just after a gap there are fewer hours to filter with
    filters = surge.whiteners(ORDER)
    white = np.einsum("ij,ij->i", lags(np.nan_to_num(levels), rows, ORDER + 1), filters[order])
    level = filters.sum(axis=1)[order] * known  # what the filter makes of a constant
    gains = filters @ lines.turn(-np.arange(ORDER + 1))
    midnights = lines.at_midnight(int(day) + np.arange(len(levels) // 24))
    turns = lines.turn(np.arange(24) + clock % 1)

    whole = (order == ORDER).reshape(-1, 24).all(axis=1)
    days, hours = midnights[whole], turns * gains[ORDER]
    parts = days.view(float).T @ days.view(float)
    rr, ri, ir, ii = parts[::2, ::2], parts[::2, 1::2], parts[1::2, ::2], parts[1::2, 1::2]
    hermitian, plain = (
        (rr + ii + 1j * (ri - ir)) * (hours.conj().T @ hours),
        (rr - ii + 1j * (ri + ir)) * (hours.T @ hours),
    )
    cross = -(hermitian + plain).imag
    gram = np.block([[(hermitian + plain).real, cross], [cross.T, (hermitian - plain).real]]) / 2
    sums = np.array([((series.reshape(-1, 24)[whole].T @ days) * hours).sum(axis=0) for series in (white, level)])
    moments = np.hstack([sums.real, -sums.imag])
    others = np.flatnonzero(known & ~whole.repeat(24))
    for some in np.array_split(others, len(others) // 2048 + 1):
        waves = midnights[some // 24] * turns[some % 24] * gains[order[some]]
        design = np.hstack([waves.real, -waves.imag])
        gram += design.T @ design
        moments += np.array([white[some], level[some]]) @ design
    # The mean is left free, by taking out what it would explain.
    weight = level @ level
    return gram - np.outer(moments[1], moments[1]) / weight, moments[0] - moments[1] * (white @ level) / weight


def _posterior(gram: Array, moments: Array, prior: Prior, scales: Array, expected: Array) -> tuple[Array, Array, Array]:
    """The constants, a root of their covariance, and each group's scale by MacKay's evidence rule."""
    root = np.linalg.cholesky(prior.covariance / 2)
    root = np.block([[root.real, -root.imag], [root.imag, root.real]])
    gram, moments = root.T @ gram @ root, root.T @ moments
    groups, loners, count = np.tile(prior.groups, 2), np.tile(prior.loners, 2), len(prior.groups)
    own = np.ones(len(groups))
    for last in (False, False, True):
        spread = scales[groups] * own
        precision = gram * np.outer(spread, spread) + np.eye(len(groups))
        covariance = np.linalg.inv(precision)
        found, left = covariance @ (spread * moments), np.diag(covariance)
        if last:
            break
        energy, settled = (np.bincount(groups, part, len(scales)) for part in (found**2, 1 - left))
        scales = np.sqrt((scales**2 * energy + expected**2) / (settled + 1)).clip(max=100 * expected_scales(False))
        scales[0] = expected[0]  # weather would pass for slow tides
        # A few of the lone lines are large and most are absent, so each has a scale of its own too.
        size = (spread**2 * (found**2 + left)).reshape(2, -1).sum(axis=0) / scales[prior.groups] ** 2
        own = np.where(loners & (groups > 0), np.tile(np.sqrt((size + 0.5) / 2.5), 2), 1)
    found = root @ (spread * found)
    doubt = root @ (spread[:, None] * np.linalg.cholesky((covariance + covariance.T) / 2))
    return found[:count] + 1j * found[count:], doubt, scales
