"""The spike remover: a streaming PCA of short windows of the level, and a search for the samples that misfit it.

A window holds eight decided samples, the one being judged, and three more. The sea's windows lie near a few
principal components. A spike does not, and the window fits far better without it.
"""

import math
from dataclasses import dataclass

from marigraph_core.cleaning.samples import filled

WINDOW = 12
OPEN = 4  # the newest samples, whose verdicts may still change
SLOTS = WINDOW + OPEN - 1  # the oldest WINDOW of these are decided, and teach the model
FIRST = SLOTS - WINDOW  # where the tested window starts
JUDGED = SLOTS - OPEN
WIDE = WINDOW + 1
COMPONENTS = 6
NOISE = 0.003  # metres; no sensor is better
MEMORY = 100  # windows, of which every third is learnt
# The evidence needed, in twice the log-likelihood: for any spike, for each sample, for each further run of them,
# and for all the open samples, which is rather a change of the sea.
ANY, EACH, APART, ALL = 6.0, 6.0, 4.0, 8.0
ODD, HELD = 1.0, 2.0  # left out of the model by the search, or until a jump is understood
DENSE = 0.07  # a bias that no sea has
PRIOR = 6  # the weight, in samples, of the recent scale against a window's own


@dataclass
class Window:
    """The last samples, a slot to an interval, oldest first."""

    level: list[float] = filled(SLOTS, math.nan)  # NaN where there is none to test
    calm: list[float] = filled(SLOTS, math.nan)  # the level less the tide's rise and fall
    row: list[float] = filled(SLOTS, -1.0)  # the sample's serial number
    odd: list[float] = filled(SLOTS)  # 0, ODD or HELD
    fitted: list[float] = filled(SLOTS, math.nan)  # the level, or its reconstruction where it is odd or absent


@dataclass
class Model:
    covariance: list[float] = filled(WINDOW * WINDOW)
    components: list[float] = filled(COMPONENTS * WINDOW)
    precision: list[float] = filled(WINDOW * WINDOW)
    scale: float = 4.0  # the recent misfit of good windows; it follows the sea faster than the covariance can
    misfit: float = 1.0  # of the last window
    windows: int = 0
    learnt: int = 0
    rate: float = 0.0  # the share of recent samples that were odd
    bias: float = 0.0  # the share that stood alone above their neighbours, less the share below
    quiet: float = 0.005  # the lower quartile of the changes between samples
    trusting: int = 0  # windows for which the sea has just changed, and the scale follows at once
    caution: float = 1.0  # multiplies the evidence that a spike needs
    # Scratch space, since the compiled loop allocates nothing.
    _vector: list[float] = filled(WINDOW)
    _system: list[float] = filled(WIDE * WIDE)
    _trial: list[float] = filled(WIDE * WIDE)


def new_model(interval: float) -> Model:
    """A sea of which nothing is known: a centimetre each of noise, of wandering level and of wandering slope."""
    model = Model(
        caution=1.0 if interval < 90 else 2.0 if interval <= 1800 else 1.5
    )  # waves, then surges, look like spikes
    span = range(WINDOW)
    raw = [[(i == j) + min(i, j) + sum((i - k) * (j - k) for k in range(min(i, j))) for j in span] for i in span]
    means = [sum(row) / WINDOW for row in raw]
    model.covariance = [1e-4 * (raw[i][j] - means[i] - means[j] + sum(means) / WINDOW) for i in span for j in span]
    model.components = [math.cos(math.pi * (k + 1) * (i + 0.5) / WINDOW) for k in range(COMPONENTS) for i in span]
    refresh(model)
    return model


def push(window: Window, level: float, calm: float, row: int) -> None:
    for i in range(SLOTS - 1):
        window.level[i], window.calm[i], window.row[i] = window.level[i + 1], window.calm[i + 1], window.row[i + 1]
        window.odd[i], window.fitted[i] = window.odd[i + 1], window.fitted[i + 1]
    window.level[-1], window.calm[-1], window.row[-1] = level, calm, row
    window.odd[-1], window.fitted[-1] = 0.0, level


def forget(window: Window, keep: int) -> None:
    """What came before the last `keep` slots no longer joins on to them."""
    for i in range(SLOTS - keep):
        window.level[i] = window.fitted[i] = math.nan


def trusted(window: Window, slot: int) -> bool:
    return not (window.odd[slot] or math.isnan(window.level[slot]))


def largest_change(window: Window) -> float:
    """Between trusted samples, from the last decided one on; infinite if they do not reach back to it."""
    last, largest = window.calm[-1], 0.0
    for slot in range(SLOTS - 2, -1, -1):
        if trusted(window, slot):
            last, largest = window.calm[slot], max(largest, abs(window.calm[slot] - last))
            if slot < JUDGED:
                return largest
    return math.inf


def search(model: Model, window: Window) -> None:
    """Mark as odd those open samples that the window is best explained without, and reconstruct them."""
    system, offsets, levels = model._system, model._vector, window.level
    absent, count, origin = 0, 0, 0.0  # `absent` has a bit for each sample of the window
    for i in range(WINDOW):
        slot = FIRST + i
        if slot >= JUDGED and window.odd[slot] == ODD:
            window.odd[slot], window.fitted[slot] = 0.0, levels[slot]
        if window.odd[slot] or math.isnan(levels[slot]):
            absent, offsets[i] = absent | 1 << i, 0.0
        else:
            origin = origin if count else levels[slot]
            count, offsets[i] = count + 1, levels[slot] - origin
    if count < 3:
        return
    weight, floor = PRIOR - 1 + count, PRIOR * model.scale
    first_cost = ANY - 2 * math.log(max(model.rate, 0.02))
    caution = model.caution if abs(model.bias) < DENSE else 1.0  # waves misfit both ways
    fits = floor * (math.exp(caution * (first_cost + EACH) / weight) - 1)  # below this, no search could pay

    misfit, best = _misfit(model), 0
    if absent or misfit > fits:
        _set_up(model, misfit)
        for i in range(WINDOW):
            if absent >> i & 1:
                _free(system, i, 0)
        least = weight * math.log(floor + max(system[-1], 0.0))
        blind = model.trusting and model.caution > 1  # to coarse samples, a new wave is all spikes
        for subset in range(1, 1 << OPEN if system[-1] > fits and not blind else 0):
            size, runs = _bits(subset), _bits(subset & ~(subset << 1))
            if subset & absent >> WINDOW - OPEN or count - size < 2:
                continue
            penalty = first_cost + EACH * size + APART * (runs - 1) + ALL * (size == OPEN)
            cost = weight * math.log(floor + _misfit_without(model, subset)) + caution * penalty
            if cost < least:
                best, least = subset, cost
        misfit = _reconstruct(model, window, best, origin)
    model.misfit = max(misfit, 0.0) / (count - _bits(best) - 1)
    model.scale = max(
        0.1, model.scale + (min(model.misfit, 9 * model.scale) - model.scale) / min(3 + model.windows, 20)
    )
    if model.trusting:
        model.trusting, model.scale = model.trusting - 1, max(model.scale, model.misfit)


def _reconstruct(model: Model, window: Window, best: int, origin: float) -> float:
    """Leave out the subset `best`, fill in the open slots that are left out, and give the misfit that remains."""
    system, offsets = model._system, model._vector
    for k in range(OPEN):
        if best >> k & 1:
            window.odd[JUDGED + k] = ODD
            _free(system, WINDOW - OPEN + k, 0)
    for i in range(WINDOW - OPEN, WINDOW):
        if not trusted(window, FIRST + i):
            window.fitted[FIRST + i] = origin + offsets[i] - system[i * WIDE + WINDOW] / system[i * WIDE + i]
    return system[-1]


def learn(model: Model, window: Window) -> None:
    """Add the decided window to the covariance. A wild one counts no more than one of three times the variance."""
    model.rate += ((window.odd[JUDGED] > 0) - model.rate) / MEMORY
    if math.isnan(window.fitted[JUDGED]):
        return
    model.windows += 1
    if model.windows % 3:
        return
    mean, real = 0.0, 0
    for i in range(WINDOW):
        mean += window.fitted[i] / WINDOW
        real += trusted(window, i)
    if math.isnan(mean) or real < WINDOW // 2:
        return
    share = max(1 / MEMORY, 1 / (model.learnt + 5))
    weight = 3 / max(model.misfit, 3.0)
    centred, covariance = model._vector, model.covariance
    for i in range(WINDOW):
        centred[i] = window.fitted[i] - mean
    for i in range(WINDOW):
        row, part = i * WINDOW, share * weight * centred[i]
        for j in range(i + 1):
            covariance[row + j] = covariance[j * WINDOW + i] = (1 - share) * covariance[row + j] + part * centred[j]
    model.learnt += 1
    if model.learnt % 12 == 0 or model.learnt < 12:
        refresh(model)


def refresh(model: Model) -> None:
    """Move the components one power iteration on, and invert the covariance that they and a noise floor imply."""
    covariance, components, precision, image = model.covariance, model.components, model.precision, model._vector
    variances = model._trial
    rest = 0.0
    for i in range(WINDOW):
        rest += covariance[i * WIDE]
    for k in range(COMPONENTS):
        mean = 0.0
        for i in range(WINDOW):
            total = NOISE**2 * components[k * WINDOW + i]
            for j in range(WINDOW):
                total += covariance[i * WINDOW + j] * components[k * WINDOW + j]
            image[i] = total
            mean += total / WINDOW
        for earlier in range(k):
            overlap = 0.0
            for i in range(WINDOW):
                overlap += image[i] * components[earlier * WINDOW + i]
            for i in range(WINDOW):
                image[i] -= overlap * components[earlier * WINDOW + i]
        length = 0.0
        for i in range(WINDOW):
            length += (image[i] - mean) ** 2
        variances[k] = math.sqrt(length)
        for i in range(WINDOW):
            components[k * WINDOW + i] = (image[i] - mean) / variances[k]
        rest -= variances[k] - NOISE**2
    noise = max(rest, 0.0) / (WINDOW - 1 - COMPONENTS) + NOISE**2
    for k in range(COMPONENTS):
        variances[k] = 1 / max(variances[k], noise) - 1 / noise
    for i in range(WINDOW):
        for j in range(i + 1):
            total = ((i == j) - 1 / WINDOW) / noise  # the window's mean level is free
            for k in range(COMPONENTS):
                total += variances[k] * components[k * WINDOW + i] * components[k * WINDOW + j]
            precision[i * WINDOW + j] = precision[j * WINDOW + i] = total


def _misfit(model: Model) -> float:
    """zQz, for precision Q and window z."""
    precision, offsets, misfit = model.precision, model._vector, 0.0
    for i in range(WINDOW):
        row = i * WINDOW
        total = 0.5 * precision[row + i] * offsets[i]
        for j in range(i):
            total += precision[row + j] * offsets[j]
        misfit += total * offsets[i]
    return 2 * misfit


def _set_up(model: Model, misfit: float) -> None:
    """The system [[Q, Qz], [zQ, zQz]]. As samples are freed, its last element stays the misfit of the rest."""
    system, precision, offsets = model._system, model.precision, model._vector
    for i in range(WINDOW):
        total = 0.0
        for j in range(WINDOW):
            system[i * WIDE + j] = element = precision[i * WINDOW + j]
            total += element * offsets[j]
        system[i * WIDE + WINDOW] = system[WINDOW * WIDE + i] = total
    system[-1] = misfit


def _free(system: list[float], sample: int, start: int) -> None:
    """Let one sample take whatever value fits best: a step of Gauss-Jordan elimination, from row `start` on."""
    pivot = sample * WIDE
    for i in range(start, WIDE):
        if i != sample:
            factor = system[i * WIDE + sample] / system[pivot + sample]
            for j in range(start, WIDE):
                system[i * WIDE + j] -= factor * system[pivot + j]


def _misfit_without(model: Model, subset: int) -> float:
    trial, start = model._trial, WINDOW - OPEN
    for i in range(start, WIDE):
        for j in range(start, WIDE):
            trial[i * WIDE + j] = model._system[i * WIDE + j]
    for k in range(OPEN):
        if subset >> k & 1:
            _free(trial, start + k, start + k)
    return max(trial[-1], 0.0)


def _bits(subset: int) -> int:
    return (subset & 1) + (subset >> 1 & 1) + (subset >> 2 & 1) + (subset >> 3 & 1)
