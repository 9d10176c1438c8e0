"""Splines, stencils and their factorisation, against dense matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tfmuq._splines import SplineSites
from tfmuq._stencils import add_stencils, apply_stencil, penalty_stencil
from tfmuq.inference._stencil_cholesky import StencilCholesky

sides = st.integers(5, 30)


def dense(linear_map, shape):
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    return linear_map(units).reshape(len(units), -1).T


@given(ny=sides, nx=sides, seed=st.integers(0))
def test_sites_sample_spread_and_square_the_spline(ny, nx, seed):
    rng = np.random.default_rng(seed)
    position = 1 + rng.random((2, 40)) * [[nx - 3], [ny - 3]]
    sites = SplineSites.at(position, (ny, nx))
    field, values, weights = rng.normal(size=(ny, nx)), *rng.random((2, 40))

    expected = ndimage.map_coordinates(field, position[::-1], prefilter=False)
    np.testing.assert_allclose(sites.sample(field), expected, atol=1e-12)
    matrix = dense(sites.sample, (ny, nx))
    np.testing.assert_allclose(
        sites.spread(values).ravel(), values @ matrix, atol=1e-12
    )
    product = apply_stencil(sites.gram(weights), field).ravel()
    np.testing.assert_allclose(product, (weights * expected) @ matrix, atol=1e-12)


def test_point_off_the_grid_is_refused():
    with pytest.raises(ValueError, match="outside"):
        SplineSites.at(np.array([[0.5], [3.0]]), (8, 8))


@given(ny=sides, nx=sides, size=st.integers(2, 6), seed=st.integers(0))
def test_penalty_is_the_weighted_sum_of_squares(ny, nx, size, seed):
    rng = np.random.default_rng(seed)
    kernels, (weights, field) = (
        rng.normal(size=(2, size, size)),
        rng.random((2, ny, nx)),
    )
    centre = (size - 1) // 2
    responses = [
        sum(
            kernel[i, j] * np.roll(field, (centre - i, centre - j), (0, 1))
            for i, j in np.ndindex(size, size)
        )
        for kernel in kernels
    ]
    product = apply_stencil(penalty_stencil(kernels, weights), field)
    assert np.vdot(field, product) == pytest.approx(
        np.sum(weights * np.square(responses))
    )


@given(ny=st.integers(13, 45), nx=st.integers(13, 45), size=st.integers(2, 7))
def test_cholesky_inverts_the_stencil(ny, nx, size):
    rng = np.random.default_rng(0)
    stencil = add_stencils(
        penalty_stencil(rng.normal(size=(2, size, size)), rng.random((ny, nx))),
        penalty_stencil(np.ones((1, 1, 1)), np.ones((ny, nx))),
    )
    fields = rng.normal(size=(3, 2, ny, nx))
    solved = StencilCholesky.of(stencil).solve(apply_stencil(stencil, fields))
    np.testing.assert_allclose(solved, fields, atol=2e-4)
