"""Reading a forecaster that release 0.1.0 saved. It has the same features and layers, under other names."""

import numpy as np

from marigraph.forecast.features import GROUP_SIZES
from marigraph.forecast.hours import Array

# The start of each old name, and what takes its place. The first that matches is used.
_RENAMED = {
    "state/jolt": "state/spike_limit_m",
    "state/updated": "state/last_seen_hour",
    "lines/": "tide/",
    "surge/": "spectrum/",
    "bands/centre": "bands/predictor_means",
    "bands/slopes": "bands/coefficients",
    "bands/spread": "bands/climate_sigma",
    "outlook/centre": "weather/input_means",
    "outlook/scale": "weather/input_sigmas",
    "outlook/variance": "weather/regression/squared_errors",
    "outlook/": "weather/regression/",
    "model/features/daily": "model/feature_set/daily_weather",
    "model/features/groups": "model/feature_set/groups",
    "model/committee/centre": "model/ensemble/input_means",
    "model/committee/gain": "model/ensemble/input_gains",
    "model/committee/sizes": "model/ensemble/error_sigmas",
    "model/committee/short": "model/ensemble/short_parameters",
    "model/committee/long": "model/ensemble/long_parameters",
}
TIDE_PREFIXES = ("tide/", "lines/")


def from_version_1(old: dict[str, Array]) -> dict[str, Array]:
    """Return the arrays of version 2."""
    arrays = {_renamed(name): array for name, array in old.items()}
    if "model/feature_set/groups" in arrays:
        # Version 1 kept the regression's sums for every group of features, even those that it did not use.
        groups = arrays["model/feature_set/groups"] = np.sort(arrays["model/feature_set/groups"])
        used = np.isin(np.arange(len(GROUP_SIZES)), groups).repeat(GROUP_SIZES)
        arrays["model/ridge/gram"] = arrays["model/ridge/gram"][np.ix_(used, used)]
        arrays["model/ridge/moments"] = arrays["model/ridge/moments"][used]
        arrays["model/ridge/hours"] = arrays["model/ridge/hours"][used]
    return arrays


def _renamed(name: str) -> str:
    for old, new in _RENAMED.items():
        if name.startswith(old):
            return new + name.removeprefix(old)
    return name
