"""What `marigraph clean --plot` draws for the live method."""

from pathlib import Path

import pandas as pd

from marigraph.cleaning.drawing import (
    at_station,
    draw_before_and_after,
    draw_line,
    draw_marks,
    draw_rejected,
    label_level_axes,
)
from marigraph.plotting import BLUE, GREY, ORANGE, RED, figure
from marigraph_core.quality import RAISED_ABOVE, Flag

LEAST_FILTERED_M = 1e-4  # If the weather filter changed no level by this much, it had no weather.


def plot_live(result: pd.DataFrame, path: Path | str) -> None:
    """Draw the level with what was flagged, the weather filter if it had weather, and the alert.

    Args:
        result: From `marigraph.clean`.
        path: A .png, .svg or .pdf file.
    """
    result = result.set_index("time") if "time" in result else result
    result = result[result.index.notna()].sort_index()
    had_weather = bool(((result["level_filtered"] - result["level"]).abs() > LEAST_FILTERED_M).any())
    heights = [3, 2.5, 1] if had_weather else [3, 1]
    with figure(path, (11, 8 if had_weather else 5.5)) as drawing:
        top, *middle, bottom = drawing.subplots(len(heights), sharex=True, height_ratios=heights)
        draw_line(top, result["level"], BLUE, "level")
        draw_marks(top, result["level"][result["flag"] == Flag.SUSPECT], ORANGE, "suspect")
        draw_rejected(top, result)
        label_level_axes(top, f"Level{at_station(result)}")
        if had_weather:
            draw_before_and_after(middle[0], result["level"], result["level_filtered"], "Weather filter")
        draw_line(bottom, result["alert"].astype(float), RED)
        bottom.axhline(RAISED_ABOVE + 0.5, color=GREY, linestyle=":")
        bottom.set_title("Tsunami alert, raised above the dotted line")
        bottom.set(ylim=(-0.4, 10.4), yticks=[0, 5, 10], xlabel="UTC")
