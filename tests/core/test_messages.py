import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph_core.protocol.entries import BaseEntry, Record
from marigraph_core.protocol.messages import MAX_PHOTO_BYTES, Batch, Level, Photo, ResendRequest, Status

LEVEL = {"station": "quay", "run": 7, "seq": 1, "flag": 1, "level": 1.5, "time": "2026-03-01T02:00:00+02:00"}


def test_unknown_fields_are_ignored():
    assert Level.decode(json.dumps(LEVEL | {"v": 2, "salinity": 18}).encode()).level == 1.5


def test_a_level_is_written_in_utc():
    level = Level.decode(json.dumps(LEVEL).encode())
    assert json.loads(level.encode())["time"] == "2026-03-01T00:00:00Z"


@pytest.mark.parametrize(
    "change",
    [{"level": float("nan")}, {"seq": 2**63}, {"flag": 5}, {"time": "2026-03-01T00:00:00"}, {"station": "a/../b"}],
)
def test_impossible_values_are_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        Level.decode(json.dumps(LEVEL | change).encode())


def test_an_entry_of_a_later_kind_does_not_spoil_its_batch():
    entries = [{"kind": "salinity", "run": 7, "seq": 1}, {"kind": "record", "run": 7, "seq": 2, "flag": 9}]
    text = json.dumps({"station": "quay", "span": {"run": 7, "first": 1, "last": 2}, "entries": entries})
    assert [type(entry) for entry in Batch.decode(zlib.compress(text.encode())).entries] == [BaseEntry, Record]


def test_a_batch_that_unpacks_to_too_much_is_refused():
    with pytest.raises(ValueError, match="too large"):
        Batch.decode(zlib.compress(b" " * 50_000_000, 1))


@given(st.binary() | st.just(b"[" * 100_000), st.sampled_from([Level, Status, ResendRequest, Batch]), st.booleans())
def test_noise_is_only_ever_a_value_error(noise, kind, packed):
    with pytest.raises(ValueError):
        kind.decode(zlib.compress(noise) if packed else noise)


def test_the_largest_photograph_fits_in_a_message():
    photo = Photo(station="quay", event="e", number=1, image=b"\xff\xd8\xff".ljust(MAX_PHOTO_BYTES, b"\xfe"))
    assert Photo.decode(photo.encode()) == photo


def test_a_photograph_must_be_a_jpeg():
    with pytest.raises(ValueError, match="not a JPEG"):
        Photo(station="quay", event="e", number=1, image=b"<html>")
