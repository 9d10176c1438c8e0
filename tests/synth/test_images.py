"""The images show the truth, and each fault does what it says."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

import synth
from synth._render import add_shot_noise, draw_beads
from tfmuq import InputError


def still(**options):
    """A noiseless gel that does not move."""
    defaults = {"size": 256, "snr": math.inf}
    return synth.from_displacement(lambda x, y: (0, 0), **defaults | options)


def sharpness(image):
    return np.std(ndimage.laplace(image)) / np.mean(image)


@given(seed=st.integers(0))
def test_kernel_matches_numpy(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-15, 45, (2, 30))
    sigma, peak = rng.uniform(0.5, 3, (2, 30))
    rows, columns = np.indices((23, 31))[..., None]
    plain = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2)) @ peak
    assert abs(draw_beads((23, 31), x, y, sigma, peak) - plain).max() < 5e-5


def test_beads_move_by_the_truth_then_the_rotation_then_the_drift():
    drift, rotation = [(0, 0), (1.3, -2.1)], [0, 2.0]
    scene = synth.scene(
        "islands",
        size=(300, 256),
        density=4e-4,
        snr=math.inf,
        ceiling=math.inf,
        n_frames=2,
        drift=drift,
        rotation=rotation,
    )

    def centres(image):
        labels, n = ndimage.label(image > 0)
        index = np.arange(1, n + 1)
        flux = ndimage.sum_labels(image, labels, index) / (2000 * np.pi * 1.2**2)
        found = ndimage.center_of_mass(image, labels, index[abs(flux - 1) < 1e-5])
        return scene.pixel_size * np.array(found) @ (1j, 1)

    start = centres(scene.reference)
    middle = scene.pixel_size * (127.5 + 149.5j)
    for frame in 0, 1:
        shift = (1, 1j) @ scene.displacement(start.real, start.imag, frame)
        turned = (start + shift - middle) * np.exp(1j * np.radians(rotation[frame]))
        expected = middle + turned + complex(*drift[frame])
        miss = abs(expected[:, None] - centres(scene.deformed[frame])).min(axis=1)
        assert len(miss) > 15
        assert np.quantile(miss, 0.7) < 1e-4  # the others left, or touch another


def test_beads_enter_at_the_edge():
    scene = still(drift=(60, 0))
    reference, deformed = scene.reference, scene.deformed[0]
    assert abs(deformed[:, 60:] - reference[:, :-60]).max() < 0.01
    assert deformed[:, :60].mean() == pytest.approx(reference.mean(), rel=0.2)
    assert np.array_equal(reference[8:-8, 8:-8], still().reference[8:-8, 8:-8])


@pytest.mark.parametrize("snr", [10, 50])
def test_snr_is_the_papers(snr):
    clean, noisy = (synth.scene("uniform", size=256, snr=s) for s in (math.inf, snr))
    noise = noisy.reference - clean.reference
    assert clean.reference.max() == 1000
    assert 20 * np.log10(1000 / noise.std()) == pytest.approx(snr, abs=0.1)
    other = noisy.deformed - clean.deformed
    assert abs(np.corrcoef(noise.ravel(), other.ravel())[0, 1]) < 0.02


@pytest.mark.parametrize(
    ("density", "halves"),
    [
        (0.02, (0.02, 0.02)),
        ((0.04, 0.0), (0.03, 0.01)),
        (np.array([[0.01, 0.03]]), (0.01, 0.03)),
        (lambda x, y: np.where(x < 128, 0.04, 0.02), (0.04, 0.02)),
    ],
)
def test_density(density, halves):
    image = still(size=512, pixel_size=0.5, density=density).reference
    found = image.reshape(512, 2, 256).mean(axis=(0, 2)) / (2000 * np.pi * 1.2**2)
    assert found == pytest.approx(halves, rel=0.08)


@pytest.mark.parametrize("mean", [0.05, 0.9, 7.0, 29.9, 30.0, 400.0])
def test_photon_counts_are_poisson(mean):
    counts = np.full(4_000_000, mean, np.float32)
    add_shot_noise(counts, 1.0, np.random.default_rng(0))
    found = np.bincount(counts.astype(int)).cumsum() / len(counts)
    assert abs(found - stats.poisson.cdf(np.arange(len(found)), mean)).max() < 1e-3


def test_shot_noise_grows_with_the_light():
    light, noisy = still().reference, still(photons=250).reference
    bright = light > 100
    scatter = (noisy - light)[bright] ** 2 / light[bright]
    assert scatter.mean() == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize(("bits", "dtype"), [(8, np.uint8), (12, np.uint16)])
def test_counts_are_rounded_and_saturate(bits, dtype):
    counts = still(gain=4, offset=20, bit_depth=bits).reference
    assert counts.dtype == dtype
    assert (counts.min(), counts.max()) == (20, 2**bits - 1)
    expected = np.minimum(4 * still().reference + 20, 2**bits - 1)
    assert abs(counts - expected).max() <= 0.5


def test_light_is_lost_by_the_stated_shares():
    plain = still().reference
    assert np.allclose(still(bleaching=0.2, n_frames=2).deformed[1], 0.64 * plain)
    left = still(vanishing=0.3).deformed.sum() / plain.sum()
    assert left == pytest.approx(0.7, abs=0.04)
    lit = still(haze=1, vignetting=0.4).reference / still(haze=1).reference
    assert (lit.min(), lit.max()) == pytest.approx((0.6, 1), abs=1e-3)


def test_haze_is_uneven_and_stays():
    scene = still(density=0, haze=1.5)
    assert scene.reference.mean() == pytest.approx(1500)
    assert scene.reference.std() > 300
    assert np.array_equal(scene.reference, scene.deformed[0])


def test_a_focus_change_is_a_gaussian_blur():
    scene = still(focus_change=1.5)
    blurred = ndimage.gaussian_filter(scene.reference, 1.5, truncate=6)
    assert abs(scene.deformed[0] - blurred)[10:-10, 10:-10].max() < 0.05


def test_depth_and_brightness_vary_from_bead_to_bead():
    def heights(**options):
        image = still(size=512, density=1e-3, bead_sigma=2, **options).reference
        peaks = (image == ndimage.maximum_filter(image, 3)) & (image > 10)
        return image[1:-1, 1:-1][peaks[1:-1, 1:-1]]  # not the tails of beads outside

    spread = np.log(heights(brightness_spread=0.5)).std()
    assert spread == pytest.approx(0.5, abs=0.08)
    # The median bead is blurred by 2 px, which halves its height.
    assert np.median(heights(depth_spread=4)) == pytest.approx(500, abs=80)


def test_clumps_and_defocus_stay_local():
    plain = still().reference
    spoilt = still(clumps=[(60, 190, 10)], defocused=[(180, 70, 40)]).reference
    patch, clump, rest = np.s_[50:90, 160:200], np.s_[185:195, 55:65], np.s_[180:, 120:]
    assert sharpness(spoilt[patch]) < 0.1 * sharpness(plain[patch])
    assert spoilt[clump].mean() > 3000
    assert np.allclose(spoilt[rest], plain[rest], atol=0.01)


def test_warping_an_image_agrees_with_moving_its_beads():
    motion = {"drift": (2.2, -1.4), "rotation": 1.0, "ceiling": math.inf}
    drawn = synth.scene(
        "uniform", size=(150, 203), snr=math.inf, bead_sigma=2, **motion
    )
    warped = synth.scene("uniform", image=drawn.reference, **motion)
    assert np.array_equal(warped.reference, drawn.reference)
    assert (warped.deformed - drawn.deformed)[0, 12:-12, 12:-12].std() < 0.1


def test_a_transposed_image_gets_its_shot_noise():
    image = np.full((40, 50), 1000.0).T
    scene = synth.scene("uniform", image=image, photons=100)
    assert scene.reference.std() == pytest.approx(100, rel=0.1)


def test_a_warp_inverts_the_displacement_exactly():
    ramp = np.tile(np.arange(128.0), (96, 1))
    scene = synth.from_displacement(lambda x, y: (0.2 * x - 9, 0), image=ramp)
    assert abs(scene.deformed[0] - (ramp + 9) / 1.2)[:, 10:].max() < 1e-3
    with pytest.raises(InputError, match="too steep"):
        synth.from_displacement(lambda x, y: (3 * x, 0), image=ramp)


@pytest.mark.parametrize("name", synth.SCENES)
def test_seeds_repeat_and_resampling_keeps_the_truth(name):
    first, again = (
        synth.scene(name, size=(97, 130), faults=True, n_frames=2, rng=4)
        for _ in range(2)
    )
    assert first.deformed.shape == (2, 97, 130)
    assert np.array_equal(first.deformed, again.deformed)
    other = first.resample(5)
    assert not np.array_equal(first.reference, other.reference)
    assert np.array_equal(first.displacement(9, 7), other.displacement(9, 7))


def test_layout_separates_the_cell_from_the_beads():
    first, same, other = (
        synth.scene("adhesions", size=128, **seeds)
        for seeds in ({"rng": 1}, {"rng": 2, "layout": 1}, {"rng": 2})
    )
    assert first.setup.truth is same.setup.truth
    assert not np.array_equal(first.mask, other.mask)


def test_frames_scale_the_truth_and_options_override_the_faults():
    scene = synth.scene(
        "islands", size=64, n_frames=2, amplitudes=(1, 0.5), faults=True, drift=(1, 2)
    )
    assert scene.traction(5, 5, frame=1) == pytest.approx(scene.traction(5, 5) / 2)
    assert scene.drift.tolist() == [[1, 2], [1, 2]]
    assert scene.setup.camera.offset == synth.FAULTS["offset"]
    with pytest.raises(InputError, match="frame"):
        scene.displacement(0, 0, frame=2)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("cell", {}, "must be one of uniform"),
        ("uniform", {"density": -0.1}, "density"),
        ("uniform", {"density": (1, 2, 3)}, "density"),
        ("uniform", {"density": lambda x, y: -x}, "density"),
        ("uniform", {"size": 8}, "size"),
        ("uniform", {"snr": math.nan}, "snr"),
        ("uniform", {"peak": 3}, "no option peak"),
        ("uniform", {"drift": (1, 2, 3)}, "drift"),
        ("uniform", {"drift": (1e6, 0)}, "far out of the image"),
        ("uniform", {"bit_depth": 32}, "bit_depth"),
        ("uniform", {"clumps": [(1, 2)]}, "clumps"),
        ("uniform", {"image": np.ones((64, 64)), "density": 0.1}, "drop density"),
        ("uniform", {"image": np.ones((64, 64, 3))}, "one grey frame"),
        ("islands", {"pixel_size": 0}, "pixel_size"),
        ("islands", {"substrate": 5e3}, "Substrate"),
        ("no_cell", {"substrate": 5e3}, "Substrate"),
        ("islands", {"n_frames": 0}, "n_frames"),
    ],
)
def test_bad_options_are_named(name, options, cause):
    with pytest.raises(InputError, match=cause):
        synth.scene(name, **{"size": 64} | options)
