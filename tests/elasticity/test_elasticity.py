import math

import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_bvp

from synth._gel import vertical_compliance
from tests.elasticity.point_forces import cerruti
from tfmuq import Compliance, InputError, Substrate


def gel(**changes):
    return Substrate(**{"young": 5e3, "poisson": 0.45, "thickness": 100} | changes)


@pytest.mark.parametrize("poisson", [0.3, 0.5])
@pytest.mark.parametrize("depth", [0.0, 3.0])
def test_half_space_matches_cerruti(poisson, depth):
    substrate = gel(poisson=poisson, thickness=math.inf, bead_depth=depth)
    y, x = np.mgrid[-255:256, -256:256].astype(float)
    # A quadrupole's field dies before it meets its periodic images.
    load = (x**2 / 4 - 1) * np.exp(-(x**2 + y**2) / 8)
    traction = np.array([load, np.zeros_like(load)])
    field = Compliance.on_grid(substrate, x.shape, 1.0).forward(traction)

    near = np.hypot(x, y) < 13
    for row, column in [(270, 266), (240, 261), (259, 236)]:
        arm = x[row, column] - x[near], y[row, column] - y[near]
        green = cerruti((1, 0), *arm, depth, substrate)[:2]
        expected = green @ load[near]
        error = np.linalg.norm(field[:, row, column] - expected)
        assert error < 2e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("depth", [0.0, 0.004])
def test_thin_layer_is_in_simple_shear(depth):
    substrate = gel(thickness=0.01, bead_depth=depth)
    traction = np.random.default_rng(0).normal(size=(2, 9, 12))
    traction -= traction.mean(axis=(1, 2), keepdims=True)
    field = Compliance.on_grid(substrate, (9, 12), 10.0).forward(traction)
    expected = traction * (0.01 - depth) / substrate.shear_modulus
    np.testing.assert_allclose(field, expected, atol=1e-4 * expected.std())


@pytest.mark.parametrize("kh", [0.3, 1.0, 4.0])
@pytest.mark.parametrize("poisson", [0.2, 0.49])
@pytest.mark.parametrize("depth", [0.0, 0.3])
def test_one_wave_matches_a_numerical_solve_of_navier(kh, poisson, depth):
    substrate = gel(poisson=poisson, thickness=1.0, bead_depth=depth)
    q = 1 / (1 - 2 * poisson)

    # The displacement is (u cos kx, v cos kx, w sin kx).
    def navier(z, state):
        u, v, w, du, dv, dw = state
        ddu = kh**2 * u - q * kh * (dw - kh * u)
        ddw = (kh**2 * w + q * kh * du) / (1 + q)
        return np.array([du, dv, dw, ddu, kh**2 * v, ddw])

    def boundaries(glass, surface):
        u, _, w, du, dv, dw = surface
        normal_stress = poisson * q * (dw - kh * u) + dw
        return np.array([*glass[:3], du + kh * w - 1, dv - 1, normal_stress])

    z = np.linspace(0, 1, 100)
    solved = solve_bvp(navier, boundaries, z, np.zeros((6, 100)), tol=1e-7)
    expected = solved.sol(1 - depth)[:2] / substrate.shear_modulus
    assert substrate.compliances(np.array(kh)) == pytest.approx(expected, rel=1e-5)
    sunk = -solved.sol(1 - depth)[2] / substrate.shear_modulus
    assert vertical_compliance(substrate, np.array([kh])) == pytest.approx(
        sunk, rel=1e-4
    )


@pytest.mark.parametrize("thickness", [3.0, math.inf])
@pytest.mark.parametrize("layer", [(0.0, 1.0), (0.5, 2.0)])
def test_a_layer_of_beads_responds_with_the_mean_over_its_depths(thickness, layer):
    k = np.geomspace(0.01, 20, 30)
    depths = layer[0] + np.diff(layer) * (np.arange(1000) + 0.5) / 1000
    each = [gel(thickness=thickness, bead_depth=z).compliances(k) for z in depths]
    expected = np.mean(each, axis=0)
    found = gel(thickness=thickness, bead_depth=layer).compliances(k)
    assert (abs(found - expected) < 0.005 * abs(expected).max(axis=0)).all()


@pytest.mark.parametrize(
    ("text", "depth"),
    [
        ("0-1", (0, 1)),
        ("0.2 to 1.5", (0.2, 1.5)),
        ("1e-1", 0.1),
        (0.5, 0.5),
        (None, None),
    ],
)
def test_a_bead_depth_survives_being_recorded(text, depth):
    read = Substrate.from_settings(gel().settings | {"bead_depth": text})
    assert read == gel(bead_depth=depth) == Substrate.from_settings(read.settings)


@pytest.mark.parametrize("depth", [0.0, 2.0, 900.0])
def test_thick_gel_equals_half_space_without_overflow(depth):
    k = np.logspace(-3, 3, 50)
    thick = gel(thickness=1e9, bead_depth=depth).compliances(k)
    decay = np.exp(-k * depth) / (gel().shear_modulus * k)
    expected = [(1 - 0.45 - k * depth / 2) * decay, decay]
    np.testing.assert_allclose(thick, expected, rtol=1e-12, atol=1e-300)


@given(ny=st.integers(2, 17), nx=st.integers(2, 17), seed=st.integers(0))
def test_adjoint_preserves_inner_product(ny, nx, seed):
    rng = np.random.default_rng(seed)
    asymmetric = Compliance(scipy.fft.rfft2(rng.normal(size=(2, 2, ny, nx))))
    elastic = Compliance.on_grid(gel(young=1.0), (ny, nx), (2.0, 3.0))
    traction, displacement = rng.normal(size=(2, 3, 2, ny, nx))
    for operator in (asymmetric, elastic):
        left = np.vdot(operator.forward(traction), displacement)
        right = np.vdot(traction, operator.adjoint(displacement))
        assert left == pytest.approx(right, rel=1e-10, abs=1e-9)


@given(ny=st.integers(2, 12), nx=st.integers(2, 12))
def test_response_does_not_depend_on_which_axis_is_x(ny, nx):
    traction = np.random.default_rng(1).normal(size=(2, ny, nx))
    field = Compliance.on_grid(gel(), (ny, nx), (2.0, 3.0)).forward(traction)
    swapped = Compliance.on_grid(gel(), (nx, ny), (3.0, 2.0)).forward(traction[::-1].mT)
    np.testing.assert_allclose(swapped[::-1].mT, field, atol=1e-15)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"young": 0}, "modulus"),
        ({"young": math.nan}, "modulus"),
        ({"poisson": 0.51}, "Poisson"),
        ({"thickness": -1}, "thickness"),
        ({"thickness": math.nan}, "thickness"),
        ({"bead_depth": 100}, "bead depth"),
        ({"bead_depth": (1, 0)}, "top of a layer first"),
        ({"bead_depth": (0, 1, 2)}, "one number or"),
    ],
)
def test_impossible_gel_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        gel(**change)
