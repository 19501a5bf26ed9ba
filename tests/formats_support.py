"""Small files for the reader's tests."""

import pandas as pd
import pytest

from marigraph.formats import read
from marigraph_core.errors import InputError


def saved(folder, text, name="levels.txt"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def rows(table, column="level"):
    """{time: value}, with None where there is no value."""
    return {f"{time:%Y-%m-%d %H:%M}": None if pd.isna(value) else value for time, value in table[column].items()}


def refusal(paths, **options):
    with pytest.raises(InputError) as caught:
        read(paths, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)
