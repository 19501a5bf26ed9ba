"""Delayed-mode quality control: `review_record` looks at a whole record, and returns a `Review` of `Finding`s.

run          the order of the checks
residuals    hourly levels, their tide, and what is left
clock        periods in which the tide comes early or late
faults       periods in which the levels are not the sea's
comparison   daily residuals, less what the weather, neighbours and a second sensor explain
changes      steps and ramps in such a daily series
datum        those changes as findings
    timing       the exact time of a step
attribution  whether a change is this gauge's or another's
report       the HTML page
"""

from marigraph.review.findings import Finding, Review
from marigraph.review.run import review_record

__all__ = ["Finding", "Review", "review_record"]
