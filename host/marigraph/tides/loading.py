"""Reading a tide: a saved fit, or published constants."""

import json
from datetime import datetime
from pathlib import Path

import pandas as pd

from marigraph.tides.tide import Analysis, Tide


def load_tide(path: Path | str) -> Tide:
    saved = json.loads(Path(path).read_bytes())
    about = saved["analysis"]
    analysis = about and Analysis(**about | {end: datetime.fromisoformat(about[end]) for end in ("start", "end")})
    table = pd.DataFrame(saved["constituents"]).set_index("name")
    return Tide(table, saved["mean"], saved["latitude"], saved["convention"], analysis, saved["bed"])
