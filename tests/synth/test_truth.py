"""The true fields, against solutions found another way."""

import math

import numpy as np
import pytest
from scipy.special import roots_legendre

import synth
from tfmuq import Substrate

HALF_SPACE = Substrate(young=5e3, poisson=0.45, thickness=math.inf)
PULL = synth.Spots(np.array([[30.0, 50.0]]), np.array([3.0]), np.array([[400, -250.0]]))


def gauss(n, end):
    nodes, weights = roots_legendre(n)
    return end * (nodes + 1) / 2, end * weights / 2


def cerruti(traction, gel, x, y, reach):
    """Sum the point-force solution in polar coordinates, which cancel its 1/r."""
    r, dr = gauss(400, reach)
    angle = 2 * np.pi * np.arange(720)[:, None] / 720
    ray = np.array([np.cos(angle), np.sin(angle)])
    load = traction(x + r * ray[0], y + r * ray[1])
    response = (1 - gel.poisson) * load + gel.poisson * ray * (ray * load).sum(axis=0)
    return response.mean(axis=1) @ dr / gel.shear_modulus


def plane_waves(spots, gel, x, y):
    """Integrate the Gaussians' spectrum over all wave vectors, with no grid."""
    k, dk = gauss(600, 7 / spots.sigmas.min())
    angle = 2 * np.pi * np.arange(720)[:, None] / 720
    ray = np.array([np.cos(angle), np.sin(angle)])
    load = sum(
        peak[:, None, None]
        * sigma**2
        * np.exp(-((k * sigma) ** 2) / 2)
        * np.cos(k * (ray[0] * (x - x0) + ray[1] * (y - y0)))
        for (x0, y0), sigma, peak in zip(*vars(spots).values(), strict=True)
    )
    along, across = gel.compliances(k)
    response = across * load + (along - across) * ray * (ray * load).sum(axis=0)
    return response.mean(axis=1) @ (k * dk)


def worst_miss(scene, oracle, points):
    """In px."""
    misses = [scene.displacement(*point) - oracle(*point) for point in points]
    return np.abs(misses).max() / scene.pixel_size


def test_a_net_force_on_a_half_space_follows_cerruti():
    scene = synth.from_traction(
        PULL, substrate=HALF_SPACE, pixel_size=0.325, size=(256, 201)
    )
    points = [(30.2, 50.1), (33.3, 47.0), (0, 0), (65, 82.9), (-20, 100)]
    miss = worst_miss(scene, lambda x, y: cerruti(PULL, HALF_SPACE, x, y, 110), points)
    assert miss < 1e-4


@pytest.mark.parametrize("name", ["islands", "adhesions", "micropattern"])
def test_named_scenes_match_direct_integration(name):
    scene = synth.scene(name, size=512, rng=3)
    spots, rng = scene.setup.truth.traction, np.random.default_rng(0)
    points = [(0, 0), *(spots.centres[:3] + rng.normal(0, 2, (3, 2)))]
    miss = worst_miss(scene, lambda *p: plane_waves(spots, scene.substrate, *p), points)
    assert miss < 2e-4


def test_monolayer_follows_cerruti():
    scene = synth.scene("monolayer", size=256, substrate=HALF_SPACE)
    points = [(0, 0), (41.3, 20.7), (82, 60)]
    miss = worst_miss(
        scene, lambda *p: cerruti(scene.traction, HALF_SPACE, *p, 200), points
    )
    assert miss < 5e-4


@pytest.mark.parametrize("thickness", [2.0, 30.0, 1000.0])
def test_a_net_force_on_a_layer_matches_direct_integration(thickness):
    gel = Substrate(young=5e3, poisson=0.5, thickness=thickness, bead_depth=0.5)
    scene = synth.from_traction(PULL, substrate=gel, pixel_size=0.325, size=256)
    points = [(31.1, 48.3), (0, 0), (80, 70)]
    assert worst_miss(scene, lambda *p: plane_waves(PULL, gel, *p), points) < 2e-4


def test_a_wide_load_shears_a_thin_gel_uniformly():
    gel = Substrate(young=5e3, poisson=0.3, thickness=2.0)
    field = synth.deform_gel(
        lambda x, y: (100, 0), gel, bounds=((-60, -60), (60, 60)), spacing=0.5
    )
    assert field(0.1, 0.2) == pytest.approx([200 / gel.shear_modulus, 0], abs=1e-5)


def test_arrays_are_placed_on_the_pixels():
    common = {"substrate": HALF_SPACE, "pixel_size": 0.5, "size": (160, 128)}
    y, x = 0.5 * np.indices((160, 128))
    exact = synth.from_traction(PULL, **common)
    sampled = synth.from_traction(PULL(x, y), **common)
    prescribed = synth.from_displacement(
        exact.displacement(x, y), pixel_size=0.5, size=(160, 128)
    )
    x, y = np.random.default_rng(0).uniform(0, 63, (2, 500))
    assert sampled.traction(x, y) == pytest.approx(PULL(x, y), abs=1e-3)
    for scene in sampled, prescribed:
        assert abs(scene.displacement(x, y) - exact.displacement(x, y)).max() < 1e-5


def test_an_array_of_traction_ends_at_the_image():
    scene = synth.from_traction(
        np.ones((2, 4, 4)), substrate=HALF_SPACE, pixel_size=1.0, size=32
    )
    assert scene.traction([-0.6, -0.4, 31.4, 31.6], 5)[0] == pytest.approx([0, 1, 1, 0])


def test_the_papers_fields():
    assert synth.scene("uniform", size=32).displacement(3, 4) == pytest.approx([2, 0.6])
    shear = synth.scene("shear", density=0).displacement([1023, 511.5], [511.5, 1023])
    assert shear == pytest.approx(np.array([[0.5**0.5, 10]] * 2))
    islands = synth.scene("islands")
    near, far = 0.325 * 255.5, 0.325 * 767.5
    traction = islands.traction([near, near + 15, far], [near, far, far])
    assert traction == pytest.approx(
        np.array([[500, 500 * np.exp(-0.5), -500], [0, 0, 0]])
    )


@pytest.mark.parametrize("name", ["adhesions", "micropattern"])
@pytest.mark.parametrize("size", [128, (256, 400), 1024])
def test_cells_are_balanced_contractile_and_inside_their_masks(name, size):
    scene = synth.scene(name, size=size, rng=5)
    y, x = scene.pixel_size * np.indices(scene.mask.shape)
    tx, ty = traction = scene.traction(x, y)
    magnitude = np.hypot(*traction)
    x, y, total = x - x.mean(), y - y.mean(), magnitude.sum()
    assert np.hypot(tx.sum(), ty.sum()) < 1e-4 * total
    assert abs((x * ty - y * tx).sum()) < 1e-4 * total * x.max()
    assert (x * tx + y * ty).sum() < -0.8 * (np.hypot(x, y) * magnitude).sum()
    assert magnitude[scene.mask].sum() > 0.99 * total
    assert not scene.mask[[0, -1]].any()
    assert not scene.mask[:, [0, -1]].any()


def test_the_monolayer_pulls_past_the_edge():
    scene = synth.scene("monolayer")
    line = scene.pixel_size * np.arange(0, 1024, 4)
    inside, beyond = scene.traction(line, line[:, None]), scene.traction(line, -20)
    assert np.sqrt(2 * np.mean(inside**2)) == pytest.approx(120, rel=0.02)
    assert np.sqrt(2 * np.mean(beyond**2)) > 60


@pytest.mark.parametrize("name", ["islands", "adhesions", "monolayer", "micropattern"])
@pytest.mark.parametrize("size", [256, 1024])
def test_displacements_and_strains_are_realistic(name, size):
    scene = synth.scene(name, size=size, rng=1)
    line = scene.pixel_size * np.arange(0, size, 4)
    shift = scene.displacement(line, line[:, None]) / scene.pixel_size
    assert 2 < np.hypot(*shift).max() < 12
    assert np.abs(np.gradient(shift, 4, axis=(1, 2))).max() < 0.2
