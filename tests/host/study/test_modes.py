import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marigraph.study import mvmd, svmd, vmd
from marigraph_core.errors import InputError
from study_support import sea

FREQUENCIES = np.array([0.01, 0.12, 0.3])
WAVES = np.array([1, 0.5, 0.25])[:, None] * np.cos(2 * np.pi * np.outer(FREQUENCIES, np.arange(1001)) + 1)
INSIDE = slice(100, -100)


def centred(size, seed=0):
    levels = sea(size, seed)
    return levels - levels.mean()


@pytest.mark.parametrize("method", [vmd, svmd])
def test_known_modes_are_recovered(method):
    found = method(WAVES.sum(axis=0) + 5, 3)
    assert found.centres == pytest.approx(FREQUENCIES, abs=5e-4)
    assert ((found.modes - WAVES)[:, INSIDE].std(axis=1) < 0.03 * WAVES.std(axis=1)).all()


def test_mvmd_gives_each_channel_its_own_share_of_shared_modes_whatever_its_unit():
    shares = np.array([[1, 1, 0], [0, 1000, 1000]]).T
    found = mvmd(WAVES.T @ shares, 3)
    assert found.centres == pytest.approx(FREQUENCIES, abs=5e-4)
    assert np.abs((found.modes - WAVES[:, :, None] * shares[:, None]) / [1, 1000])[:, INSIDE].max() < 0.02


@pytest.mark.parametrize("stop", ["noise", "reconstruction", "bic", "power"])
def test_svmd_stops_by_itself_once_it_has_the_modes(stop):
    found = svmd(WAVES.sum(axis=0) + np.random.default_rng(0).normal(0, 0.02, 1001), stop=stop)
    wanted = FREQUENCIES[:2] if stop == "noise" else FREQUENCIES  # its smoother takes the fastest wave for noise
    assert np.abs(found.centres[:, None] - wanted).min(axis=0).max() < 1e-3
    assert len(found.centres) < 30


@given(st.integers(8, 90), st.sampled_from([vmd, svmd, mvmd]), st.sampled_from([0, 1e-6, 1, 1e6]))
def test_the_parts_add_up_to_the_input_at_every_sample(size, method, scale):
    series = scale * sea(size) + 3
    found = method(series, 3)
    assert found.modes.shape[1] == size
    assert found.modes.sum(axis=0) + found.remainder == pytest.approx(series, abs=1e-8)


def test_a_frame_keeps_the_labels_of_its_input():
    table = pd.DataFrame({"level": sea(50), "pressure": sea(50, 1)}, pd.date_range("2020", periods=50, freq="h"))
    parts = mvmd(table, 2).to_frame()
    assert list(parts)[2:4] == ["level_remainder", "pressure_mode_1"]
    pd.testing.assert_series_equal(parts.filter(like="pressure").sum(axis=1), table.pressure, check_names=False)


@pytest.mark.parametrize("tau", [0, 0.1])
def test_vmd_matches_vmdpy(tau):
    series = centred(400)
    modes, _, centres = pytest.importorskip("vmdpy").VMD(series, 2000, tau, 3, False, 1, 0)
    found = vmd(series, 3, tau=tau, tol=0, sweeps=len(centres) - 1)
    assert np.abs(found.modes - modes[np.argsort(centres[-1])]).max() < (1e-3 if tau else 1e-4)


@pytest.mark.parametrize(("stop", "number"), [("reconstruction", 2), ("bic", 3), ("noise", 1)])
def test_svmd_matches_pysdkit(stop, number):
    series = centred(400)
    modes = pytest.importorskip("pysdkit").SVMD(stopc=number, max_modes=6)(series)
    assert svmd(series, 6, stop=stop).modes == pytest.approx(modes, abs=1e-3)


def test_mvmd_matches_pysdkit():
    table = np.column_stack([centred(120, seed) for seed in range(3)])
    modes, _, centres = pytest.importorskip("pysdkit").MVMD(2000, 3, 0, "uniform", tol=0, max_iter=40)(table.T, True)
    found = mvmd(table, 3, tol=0, sweeps=len(centres) - 1, standardise=False)
    assert found.modes == pytest.approx(modes[np.argsort(centres[-1].real)], abs=1e-3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: vmd([1.0, np.nan] * 9), "missing"),
        (lambda: vmd([1, 2, 3]), "at least 8"),
        (lambda: svmd(np.ones((20, 2))), "one series"),
        (lambda: vmd(sea(20), 10**6), "number of modes"),
        (lambda: svmd(sea(20), alpha=np.nan), "alpha"),
    ],
)
def test_what_cannot_be_decomposed_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
