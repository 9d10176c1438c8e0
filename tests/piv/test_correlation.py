import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfmuq.piv._correlation import SUBPIXEL_FITS, correlate, locate_peaks
from tfmuq.piv._windows import cut_windows


@given(ny=st.integers(3, 9), nx=st.integers(3, 9), seed=st.integers(0))
def test_correlation_is_the_circular_sum(ny, nx, seed):
    reference, deformed = np.random.default_rng(seed).normal(size=(2, ny, nx))
    expected = [
        [np.sum(deformed * np.roll(reference, (dy, dx), (0, 1))) for dx in range(nx)]
        for dy in range(ny)
    ]
    np.testing.assert_allclose(correlate(reference, deformed), expected, atol=1e-12)


@given(size=st.integers(12, 17), x=st.floats(-3, 3), y=st.floats(-3, 3))
def test_each_fit_is_exact_for_its_own_shape(size, x, y):
    lag = np.fft.fftfreq(size, 1 / size)
    bowl = (lag - x) ** 2 / 3 + (lag[:, None] - y) ** 2 / 5
    for name, plane in {"gaussian": np.exp(-bowl), "polynomial": -bowl}.items():
        found = locate_peaks(plane[None], SUBPIXEL_FITS[name])[:, 0]
        assert found == pytest.approx([x, y], abs=1e-9)


def test_flat_plane_and_half_window_lag_give_no_shift():
    planes = np.ones((2, 16, 16))
    planes[1, 0, 8] = 2
    for fit in SUBPIXEL_FITS.values():
        assert np.isnan(locate_peaks(planes, fit)).all()


@given(left=st.integers(-7, 19), top=st.integers(-7, 14), centred=st.booleans())
def test_window_over_the_edge_is_completed_with_its_mean(left, top, centred):
    image = np.random.default_rng(0).random((15, 20), np.float32)
    expected = np.pad(image, 8, constant_values=np.nan)[top + 8 :, left + 8 :][:8, :8]
    mean = np.nanmean(expected)
    expected = np.nan_to_num(expected, nan=mean) - centred * mean
    window = cut_windows(image, np.array([[left], [top]]), 8, centred=centred)
    np.testing.assert_allclose(window[0], expected, atol=1e-6)
