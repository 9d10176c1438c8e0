"""Beads below the surface, and sharp adhesions, against sums of point forces."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import roots_legendre

import synth
from synth._fields import View
from synth._focal_adhesions import lay_out
from tests.elasticity.point_forces import boussinesq, cerruti
from tfmuq import Substrate

GEL = Substrate(young=8e3, poisson=0.3, thickness=math.inf)
# A pair of opposite pulls, along x and off it.
PAIR = synth.Spots(
    np.array([[14.0, 16.0], [19.0, 16.0]]),
    np.array([1.0, 1.0]),
    np.array([[900.0, 300.0], [-900.0, -300.0]]),
)
POINTS = [(14.3, 16.2), (16.4, 15.0), (11.0, 18.5), (20.5, 16.0)]


def summed(point_force, x, y):
    """Sum over the load in polar coordinates about (x, y), which cancel a 1/r."""
    nodes, weights = roots_legendre(200)
    r, dr = 9 * (nodes + 1), 9 * weights
    angle = 2 * np.pi * np.arange(256)[:, None] / 256
    dx, dy = r * np.cos(angle), r * np.sin(angle)
    moved = point_force(PAIR(x - dx, y - dy), dx, dy)
    return 2 * np.pi * moved.mean(axis=-2) @ (r * dr)


def pulled(depth, **options):
    gel = replace(GEL, bead_depth=depth)
    return synth.from_traction(PAIR, substrate=gel, pixel_size=0.2, size=160, **options)


def moved_at(depth, x, y):
    return summed(lambda force, dx, dy: cerruti(force, dx, dy, depth, GEL), x, y)


@pytest.mark.parametrize("depth", [0.0, 0.4, 2.0])
def test_the_gel_moves_and_lifts_at_depth_as_cerruti_found(depth):
    scene = pulled(depth, density=0)
    expected = np.array([moved_at(depth, *point) for point in POINTS]).T
    x, y = np.transpose(POINTS)

    sideways = scene.displacement(x, y)
    assert abs(sideways - expected[:2]).max() < 1e-4 * abs(expected).max()
    lift = scene.setup.truth.gel.lift(x, y)[0]
    assert abs(lift - expected[2]).max() < 0.005 * abs(expected[2]).max()


def test_the_surface_lifts_as_boussinesqs_solution_and_reciprocity_demand():
    # A pull sinks a point by the work it would do if that point were pressed instead.
    def work(force, dx, dy):
        return np.sum(force * boussinesq(-dx, -dy, GEL), axis=0)

    expected = np.array([summed(work, *point) for point in POINTS])
    lift = pulled(0.0, density=0).setup.truth.gel.lift(*np.transpose(POINTS))[0]
    assert abs(lift - expected).max() < 0.005 * abs(expected).max()


def test_each_bead_of_a_layer_moves_as_the_gel_does_at_its_own_depth():
    scene = pulled((0.2, 1.5))
    x, y = np.transpose(POINTS)
    shares = np.array([0.01, 0.3, 0.55, 0.95])
    expected = [
        moved_at(0.2 + 1.3 * s, *p)[:2] for s, p in zip(shares, POINTS, strict=True)
    ]
    found = scene.setup.truth.gel.shift(x, y, shares)
    assert abs(found.T - expected).max() < 1e-3 * np.abs(expected).max()

    # The beads fill the layer evenly, so half of them lie above its middle.
    start, move = scene.tracks.start, scene.tracks.end[0] - scene.tracks.start
    top, middle, bottom = (
        scene.displacement(*start, depth=z)[0] for z in (0.2, 0.85, 1.5)
    )
    clear = abs(top - bottom) > 0.2 * abs(top - bottom).max()
    assert np.mean(((move[0] - middle) * (top - bottom))[clear] > 0) == pytest.approx(
        0.5, abs=0.25
    )


def test_beads_that_sink_go_out_of_focus():
    def peaks(**options):
        scene = pulled(
            0.0, density=0.002, snr=math.inf, amplitudes=40, rng=1, **options
        )
        return scene.reference.max(), np.sum(scene.deformed**2)

    (sharp, steady), (same, blurred) = peaks(), peaks(defocus_rate=1.0)
    assert sharp == same
    assert blurred < 0.98 * steady


def over_ellipses(patches, gel, x, y, n_rays=20_000):
    """Integrate each patch along rays from (x, y), where 1/r leaves just a chord."""
    ray = np.exp(2j * np.pi * (np.arange(n_rays)[:, None] + 0.5) / n_rays)
    heading = patches.axes / abs(patches.axes)

    def rounded(vector):  # where each ellipse is the unit circle
        local = vector / heading
        return local.real / abs(patches.axes) + 1j * local.imag / patches.half_widths

    origin, step = rounded(x + 1j * y - patches.centres), rounded(ray)
    middle = -(origin * step.conj()).real / abs(step) ** 2
    half = np.sqrt(np.maximum(middle**2 + (1 - abs(origin) ** 2) / abs(step) ** 2, 0))
    load = (
        np.maximum(middle + half, 0) - np.maximum(middle - half, 0)
    ) * patches.stresses
    moved = (1 - gel.poisson) * load + gel.poisson * ray * (load * ray.conj()).real
    total = moved.sum(axis=1).mean() / gel.shear_modulus
    return np.array([total.real, total.imag])


def test_focal_adhesions_move_the_gel_as_their_exact_outlines_would():
    scene = synth.scene("focal_adhesions", size=384, n_adhesions=8, density=0, rng=2)
    patches = scene.setup.truth.traction
    rims = patches.centres + patches.axes
    anywhere = np.random.default_rng(0).uniform(0, 384 * 0.13, (24, 2)) @ [1, 1j]

    def miss(points):
        exact = [
            over_ellipses(patches, scene.substrate, p.real, p.imag) for p in points
        ]
        found = scene.displacement(points.real, points.imag)
        return abs(found.T - exact).max() / scene.pixel_size

    # The solver softens the edges, which shows only on the adhesions themselves.
    peak = np.hypot(
        *scene.displacement(patches.centres.real, patches.centres.imag)
    ).max()
    assert miss(np.append(patches.centres, rims)) < 0.01 * peak / scene.pixel_size
    assert miss(anywhere) < 0.005


def test_random_scenes_span_what_labs_use():
    drawn = [synth.random_options(seed) for seed in range(200)]
    for name, low, high in [
        ("pixel_size", 0.06, 0.65),
        ("density", 0.001, 0.04),
        ("adhesion_length", 0.5, 5),
    ]:
        values = [options[name] for options in drawn]
        assert low <= min(values) < 1.25 * low
        assert high / 1.25 < max(values) <= high

    def shift(options):
        view = View((512, 512), options["pixel_size"])
        shape = options["adhesion_length"], options["adhesion_width"]
        rest = options["stress_spread"], options["radius"]
        patches = lay_out(view, options["rng"], options["n_adhesions"], shape, *rest)
        strongest = patches.centres[abs(patches.stresses).argmax()]
        moved = over_ellipses(
            patches, options["substrate"], strongest.real, strongest.imag, 200
        )
        return options["stress"] * np.hypot(*moved) / options["pixel_size"]

    shifts = np.array([shift(options) for options in drawn])
    assert shifts.min() < 0.4
    assert 40 < shifts.max() < 60
    assert np.mean(shifts > 15) > 0.15  # a fifth of a log scale
