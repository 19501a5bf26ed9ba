"""A station's long-term trend. It takes every hour of the record, so it is worked out once and kept."""

import threading
from functools import lru_cache

import numpy as np

from marigraph.store.reader import Store
from marigraph.web import answers
from marigraph_core.errors import InputError

_fitting = threading.Lock()  # so that several pages which open together wait for one fit


def trend(store: Store, name: str) -> answers.LongTerm:
    with _fitting:
        return _fitted(store, name, store.edition(name))


@lru_cache(256)
def _fitted(store: Store, name: str, edition: int) -> answers.LongTerm:
    from marigraph.trends import fit_trend

    try:
        found = fit_trend(store.monthly(name))
    except InputError as error:
        return answers.LongTerm(notes=[str(error)])
    years = found.annual.index.to_numpy(int)
    return answers.LongTerm(
        relative={"rate": round(found.relative.rate, 2), "ci95": round(found.relative.ci95, 2)},
        year=years.tolist(),
        level=answers.values(np.asarray(found.annual, np.float64)),
        line=answers.values(found.line(years + 0.5)),
        notes=found.notes,
    )
