"""The results in words and titled tables, alike in the terminal and in the report."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from marigraph.text import listed
from marigraph.wetlands.greenness import FEWEST_MONTHS, FEWEST_YEARS

if TYPE_CHECKING:
    from marigraph.wetlands.accuracy import Assessment
    from marigraph.wetlands.composite import Mosaic
    from marigraph.wetlands.results import Wetlands
    from marigraph.wetlands.sea import Sea

CARRIES_OVER = 0.75  # of its accuracy, which a forest should keep in another period
HECTARES, SHARE = ",.1f", ".3f"


class Table(NamedTuple):
    title: str
    frame: pd.DataFrame
    formats: dict[str, str]  # for the columns of numbers


def findings(found: Wetlands, sea: Sea | None) -> list[str]:
    lines = []
    cover = f"The wetland ({listed(found.wetland)})"
    if found.wetland and found.transitions:
        last = found.change.iloc[-1]
        lines.append(
            f"{cover} went from {last['before']:,.0f} ha in {last['from']} to {last['after']:,.0f} ha in {last['to']}, "
            f"over the {last['compared']:,.0f} ha seen in both: "
            f"{last['lost']:,.0f} ha lost, and {last['gained']:,.0f} gained."
        )
        if 2 * last["doubtful"] > (changed := last["lost"] + last["gained"]):
            share = f"{last['doubtful'] / changed:.0%}"
            lines.append(f"But {share} of that change rests on under three clear looks, and may be cloud: add scenes.")
    elif found.wetland:
        lines.append(f"{cover} covers {found.areas[found.wetland].to_numpy().sum():,.0f} ha.")
    usual = min((each.blocked or each.random).accuracy for each in found.accuracy.values())
    lines += [
        f"Doubt the map of {name}: it agrees with only {share:.0%} of the labels. Either that ground changed, or the "
        "forest does not carry over to that period; labels on unchanged ground, with --training-period all, would tell."
        for name, share in found.carried.items()
        if share < CARRIES_OVER * usual
    ]
    for name, each in found.accuracy.items():
        if each.blocked:
            scores = f"{each.blocked.accuracy:.0%} of the time (kappa {each.blocked.kappa:.2f})"
            lines.append(f"On ground that it has not seen, the forest of {_source(name)} is right {scores}.")
            if found.wetland:
                shares = each.scores["blocked_wetland"].by_class.iloc[0].fillna(0)
                lines[-1] += " It finds {:.0%} of the wetland, and {:.0%} of what it finds is wetland.".format(*shares)
    if trend := found.ndvi_trend:
        allowing = f", allowing for {listed(trend.allows_for)}" if trend.allows_for else ""
        verdict = "" if abs(trend.rate) > trend.ci95 else ": no clear trend"
        lines.append(f"NDVI changes by {trend.rate:+.4f} ± {trend.ci95:.4f} a year{allowing}{verdict}.")
    else:
        lines.append(f"A trend in NDVI needs clear scenes from {FEWEST_MONTHS} months, over {FEWEST_YEARS} years.")
    if sea and sea.trend:
        rate, years = "{:+.1f} ± {:.1f}".format(*sea.trend.relative), " to ".join(str(int(y)) for y in sea.trend.years)
        lines.append(f"The sea changed by {rate} mm a year against the land, from {years}.")
    return lines


def scenes(mosaic: Mosaic) -> Table:
    rows = [
        {
            "date": str(scene.day),
            "period": ", ".join(period.name for period in mosaic.periods if period.holds(scene)),
            "sensor": (scene.sensor or "").upper(),
            "product": scene.product,
            "mask": scene.mask.kind if scene.mask else "none",
            "scene": scene.name,
        }
        for scene in mosaic.scenes
    ]
    return Table("Scenes", pd.DataFrame(rows), {})


def accuracy(assessments: dict[str, Assessment]) -> Table:
    rows = []
    for name, each in assessments.items():
        for split, held in (("blocked", each.blocks), ("random", "pixels")):
            if scores := each.scores.get(split):
                row = {"trained on": name, "split": split, "held out": held, "pixels": each.pixels}
                row |= {"accuracy": scores.accuracy, "kappa": scores.kappa}
                if scores := each.scores.get(f"{split}_wetland"):
                    row |= {"wetland or not": scores.accuracy, "its kappa": scores.kappa}
                rows.append(row)
    formats = dict.fromkeys(["accuracy", "kappa", "wetland or not", "its kappa"], SHARE)
    return Table("Accuracy", pd.DataFrame(rows), formats | {"pixels": ","})


def confusion(name: str, assessment: Assessment) -> Table:
    scores = assessment.blocked or assessment.random
    frame = scores.matrix.add_suffix(" ").rename_axis("labelled")  # the blank keeps a class from clashing with ours
    frame["found"], frame["right"] = scores.by_class["producers"], scores.by_class["users"]
    title = f"Confusion in {_source(name)}, {'blocked' if assessment.blocked else 'random'}: columns are as mapped"
    return Table(title, frame.reset_index(), {"found": ".0%", "right": ".0%"})


def areas(found: Wetlands, sea: Sea | None) -> Table:
    frame = pd.DataFrame({"seen": found.areas.sum(axis=1)})
    if found.wetland:
        frame["wetland"] = found.areas[found.wetland].sum(axis=1)
        if found.transitions:
            frame["of that, seen in every period"] = found.common_areas[found.wetland].sum(axis=1)
    formats = dict.fromkeys(frame.columns, HECTARES) | {"sea level, m": SHARE}
    if sea:
        frame["sea level, m"], frame["from months"] = sea.by_period["level"], sea.by_period["months"]
    return Table("Hectares", frame.reset_index(), formats)


def class_areas(found: Wetlands) -> Table:
    frame = found.areas.T.rename_axis("class").reset_index()
    frame.insert(1, "value", [entry.value for entry in found.legend])
    return Table("Hectares of each class, in what each period shows", frame, dict.fromkeys(found.periods, HECTARES))


def change(found: Wetlands) -> Table:
    formats = dict.fromkeys(["compared", "before", "after", "lost", "gained", "doubtful"], HECTARES)
    title = "Change in hectares, over the ground seen in both periods"
    return Table(title, found.change, formats | {"net": "+,.1f", "percent": "+.1f"})


def matrix(hectares: pd.DataFrame, title: str) -> Table:
    frame = hectares.add_suffix(" ")
    return Table(title, frame.reset_index(), dict.fromkeys(frame.columns, HECTARES))


def agreement(found: Wetlands) -> Table:
    areas, shares = ["in both", "reference only", "map only", "in neither"], ["agreement", "kappa", "overlap"]
    rows = [
        [name, *each.matrix.to_numpy().ravel(), each.accuracy, each.kappa, each.by_class["overlap"].iloc[0]]
        for name, each in found.agreement.items()
    ]
    frame = pd.DataFrame(rows, columns=["period", *areas, *shares])
    formats = dict.fromkeys(areas, HECTARES) | dict.fromkeys(shares, SHARE)
    return Table("Hectares of wetland, beside the reference map", frame, formats)


def _source(name: str) -> str:
    return "the table" if name == "table" else name
