"""The results as sentences and titled tables, for both the terminal and the report."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from marigraph.text import listed
from marigraph.wetlands.ndvi import MIN_TREND_MONTHS, MIN_TREND_YEARS

if TYPE_CHECKING:
    from marigraph.wetlands.accuracy import AccuracyAssessment
    from marigraph.wetlands.composite import Mosaic
    from marigraph.wetlands.results import Wetlands
    from marigraph.wetlands.sea import SeaLevelSummary

MIN_SHARE_OF_ACCURACY = 0.75  # A classifier should keep this share of its accuracy in another period.
HECTARES = ",.1f"
SHARE = ".3f"


class TitledTable(NamedTuple):
    """A table as it is shown to people."""

    title: str
    frame: pd.DataFrame
    formats: dict[str, str]  # the format specification of each column of numbers

    def text_rows(self) -> list[list[str]]:
        """Return the formatted cells. A missing value is empty."""
        formats = [self.formats.get(str(name), "") for name in self.frame]
        return [
            ["" if pd.isna(value) else format(value, form) for value, form in zip(row, formats, strict=True)]
            for row in self.frame.itertuples(index=False)
        ]

    def transposed(self) -> TitledTable:
        """Turn the columns into rows, so that a table of many columns fits on a phone."""
        header, *rows = zip(self.frame.columns, *self.text_rows(), strict=True)
        return TitledTable(self.title, pd.DataFrame(rows, columns=list(header)), {})


def findings(found: Wetlands, sea: SeaLevelSummary | None) -> list[str]:
    """Return the main results, as sentences."""
    lines = [*_area_findings(found), *_accuracy_findings(found), _ndvi_finding(found)]
    if sea and sea.trend:
        rate = "{:+.1f} ± {:.1f}".format(*sea.trend.relative)
        years = " to ".join(str(int(year)) for year in sea.trend.years)
        lines.append(f"The sea changed by {rate} mm a year against the land, from {years}.")
    return lines


def _area_findings(found: Wetlands) -> list[str]:
    if not found.wetland:
        return []
    subject = f"The wetland ({listed(found.wetland)})"
    if not found.transitions:
        return [f"{subject} covers {found.areas[found.wetland].to_numpy().sum():,.0f} ha."]
    last = found.change.iloc[-1]
    lines = [
        f"{subject} went from {last['before']:,.0f} ha in {last['from']} to {last['after']:,.0f} ha in {last['to']}, "
        f"over the {last['compared']:,.0f} ha seen in both: {last['lost']:,.0f} ha lost, and {last['gained']:,.0f} "
        "gained."
    ]
    changed = last["lost"] + last["gained"]
    if last["doubtful"] > changed / 2:
        share = last["doubtful"] / changed
        lines.append(f"But {share:.0%} of that change rests on under three clear scenes, and may be cloud: add scenes.")
    return lines


def _accuracy_findings(found: Wetlands) -> list[str]:
    usual = min((each.blocked or each.random).accuracy for each in found.accuracy.values())
    lines = [
        f"Doubt the map of {name}: it agrees with only {share:.0%} of the labels. Either that ground changed, or the "
        "classifier does not suit that period. Labels on unchanged ground, with `training_period=all`, would tell."
        for name, share in found.carried.items()
        if share < MIN_SHARE_OF_ACCURACY * usual
    ]
    # These sentences avoid the word "forest", which a reader would take for the mangroves.
    for name, assessment in found.accuracy.items():
        if not assessment.blocked:
            continue
        lines.append(
            f"Overall accuracy, with all {len(found.classes)} classes counted together: the classifier trained on "
            f"{_source(name)} gave the right class to {assessment.blocked.accuracy:.0%} of the labelled pixels that "
            f"were held out of its training (kappa {assessment.blocked.kappa:.2f})."
        )
        if found.wetland:
            shares = assessment.scores["blocked_wetland"].by_class.iloc[0].fillna(0)
            lines.append(
                f"Accuracy for the wetland alone ({listed(found.wetland)}), in the same test: "
                f"{shares['producers']:.0%} of the pixels labelled as wetland were mapped as wetland, and "
                f"{shares['users']:.0%} of those mapped as wetland were labelled so."
            )
    return lines


def _ndvi_finding(found: Wetlands) -> str:
    trend = found.ndvi_trend
    if not trend:
        return f"A trend in NDVI needs clear scenes from {MIN_TREND_MONTHS} months, over {MIN_TREND_YEARS} years."
    allowing = f", allowing for {listed(trend.allows_for)}" if trend.allows_for else ""
    verdict = "" if abs(trend.rate) > trend.ci95 else ": no clear trend"
    return f"NDVI changes by {trend.rate:+.4f} ± {trend.ci95:.4f} a year{allowing}{verdict}."


def scenes(mosaic: Mosaic) -> TitledTable:
    """Tabulate the scenes."""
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
    return TitledTable("Scenes", pd.DataFrame(rows), {})


def accuracy(assessments: dict[str, AccuracyAssessment]) -> TitledTable:
    """Tabulate the accuracy and kappa of each validation."""
    rows = []
    for name, assessment in assessments.items():
        scores = assessment.scores
        for split, held_out in (("blocked", assessment.blocks), ("random", "pixels")):
            if split not in scores:
                continue
            row = {"trained on": name, "split": split, "held out": held_out, "pixels": assessment.pixels}
            row |= {"accuracy": scores[split].accuracy, "kappa": scores[split].kappa}
            if two_classes := scores.get(f"{split}_wetland"):
                row |= {"wetland or not": two_classes.accuracy, "its kappa": two_classes.kappa}
            rows.append(row)
    formats = dict.fromkeys(["accuracy", "kappa", "wetland or not", "its kappa"], SHARE)
    return TitledTable("Accuracy", pd.DataFrame(rows), formats | {"pixels": ","})


def confusion(name: str, assessment: AccuracyAssessment) -> TitledTable:
    """Tabulate the confusion matrix of the blocked validation, or else of the random one."""
    scores = assessment.blocked or assessment.random
    split = "blocked" if assessment.blocked else "random"
    frame = _with_distinct_columns(scores.matrix).rename_axis("labelled")
    frame["found"] = scores.by_class["producers"]
    frame["right"] = scores.by_class["users"]
    title = f"Confusion in {_source(name)}, {split} (columns are as mapped)"
    return TitledTable(title, frame.reset_index(), {"found": ".0%", "right": ".0%"})


def areas(found: Wetlands, sea: SeaLevelSummary | None) -> TitledTable:
    """Tabulate each period's wetland, and any sea level."""
    frame = pd.DataFrame({"seen": found.areas.sum(axis=1)})
    if found.wetland:
        frame["wetland"] = found.areas[found.wetland].sum(axis=1)
        if found.transitions:
            frame["of that, seen in every period"] = found.common_areas[found.wetland].sum(axis=1)
    formats = dict.fromkeys(frame.columns, HECTARES) | {"sea level, m": ".3f"}
    if sea:
        frame["sea level, m"] = sea.by_period["level"]
        frame["from months"] = sea.by_period["months"]
    return TitledTable("Hectares", frame.reset_index(), formats)


def class_areas(found: Wetlands) -> TitledTable:
    """Tabulate the area of each class in each period."""
    frame = found.areas.T.rename_axis("class").reset_index()
    frame.insert(1, "value", [entry.value for entry in found.legend])
    title = "Hectares of each class, in what each period shows"
    return TitledTable(title, frame, dict.fromkeys(found.periods, HECTARES))


def change(found: Wetlands) -> TitledTable:
    """Tabulate the loss and gain between periods."""
    formats = dict.fromkeys(["compared", "before", "after", "lost", "gained", "doubtful"], HECTARES)
    title = "Change in hectares, over the ground seen in both periods"
    return TitledTable(title, found.change, formats | {"net": "+,.1f", "percent": "+.1f"})


def matrix(hectares: pd.DataFrame, title: str) -> TitledTable:
    """Tabulate a matrix of transitions."""
    frame = _with_distinct_columns(hectares)
    return TitledTable(title, frame.reset_index(), dict.fromkeys(frame.columns, HECTARES))


def agreement(found: Wetlands) -> TitledTable:
    """Tabulate the agreement with the reference map."""
    area_names = ["in both", "reference only", "map only", "in neither"]
    score_names = ["agreement", "kappa", "overlap"]
    rows = [
        [name, *each.matrix.to_numpy().ravel(), each.accuracy, each.kappa, each.by_class["overlap"].iloc[0]]
        for name, each in found.agreement.items()
    ]
    frame = pd.DataFrame(rows, columns=["period", *area_names, *score_names])
    formats = dict.fromkeys(area_names, HECTARES) | dict.fromkeys(score_names, SHARE)
    return TitledTable("Hectares of wetland, beside the reference map", frame, formats)


def _with_distinct_columns(by_class: pd.DataFrame) -> pd.DataFrame:
    """Add a space to each class's name, so that a class called "found" cannot replace our column of that name."""
    return by_class.add_suffix(" ")


def _source(name: str) -> str:
    return "the table" if name == "table" else name
