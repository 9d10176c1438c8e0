"""`device="cuda"` measures what `device="cpu"` does, and moves little data."""

import sys

import numpy as np
import pytest
import tifffile

import synth
import tfmuq
from tfmuq.piv import measure_series


@pytest.fixture(params=["adaptive", "paper"])
def method(request):
    return request.param


@pytest.fixture(scope="module")
def pair():
    """Counts from a camera, with drift, hot pixels and a black border."""
    scene = synth.scene("shear", size=(201, 263), snr=22, drift=(19, -7), rng=31)
    images = np.array([scene.reference, scene.deformed[0]]) + 500
    images += 9000 * (np.random.default_rng(0).random(images.shape[1:]) < 0.002)
    images[1, :, :70] = 0
    return images.astype(np.uint16)


def measure(reference, deformed, device, **options):
    settings = {"pixel_size": 1.0, "window": 32, "device": device} | options
    return tfmuq.measure_displacement(reference, deformed, **settings)


def assert_agree(found, expected):
    assert {**found.settings, "device": "cpu"} == expected.settings
    for name, value in vars(expected).items():
        if isinstance(value, np.ndarray):
            other = getattr(found, name)
            assert isinstance(other, np.ndarray)
            if value.dtype.kind == "f":
                np.testing.assert_allclose(
                    other, value, rtol=0, atol=1e-3, strict=True, err_msg=name
                )
            else:
                np.testing.assert_array_equal(other, value, strict=True, err_msg=name)


def compare(reference, deformed, **options):
    found = measure(reference, deformed, "cuda", **options)
    assert found.settings["device"] == "cuda"
    assert_agree(found, measure(reference, deformed, "cpu", **options))
    return found


def test_defaults(cuda, pair, method):
    assert 0.5 < compare(*pair, method=method).valid.mean() < 0.95


@pytest.mark.parametrize(
    "options",
    [
        {"method": "adaptive", "window": 21, "spacing": 8},
        {"method": "adaptive", "window": 48, "align": False},
        {"method": "paper", "window": 25, "passes": 3, "n_bootstrap": 10},
        {
            "method": "paper",
            "subpixel": "polynomial",
            "background": "raw",
            "spacing": 40,
        },
        {"method": "paper", "resample": "both", "n_bootstrap": 12, "rng": 5},
        {"method": "paper", "target_variation": 0.1, "spacing": 40},
    ],
    ids=lambda options: "-".join(options),
)
def test_options(cuda, pair, options):
    compare(*pair, **options)


def test_wide_beads_in_heavy_noise(cuda, method):
    scene = synth.scene("uniform", size=192, snr=10, bead_sigma=2.5, density=0.005)
    compare(scene.reference, scene.deformed, method=method)


@pytest.mark.parametrize(
    "options",
    [{"bead_sigma": 4, "density": 0.002}, {"cell_glow": 2}, {"fixed_pattern": 0.2}],
    ids=lambda options: next(iter(options)),
)
def test_binned_beads_glow_and_a_fixed_pattern(cuda, options):
    scene = synth.scene("focal_adhesions", size=224, stress=500, **options)
    compare(scene.reference, scene.deformed)


@pytest.mark.parametrize(
    "names", [("doublet", "AK", "BK"), ("axon", "ref", "def")], ids=lambda one: one[0]
)
def test_crop_of_a_real_pair(cuda, data, method, names):
    folder = data / "real" / names[0]
    images = (tifffile.imread(folder / f"{name}.tif", key=0) for name in names[1:])
    crop = np.s_[250:550, 250:550] if names[0] == "doublet" else np.s_[:300, :300]
    compare(*(image[crop] for image in images), method=method, window=48)


def test_series_with_several_references_a_mask_and_a_blank_frame(cuda, method):
    scene = synth.scene("no_cell", size=160, n_frames=2, drift=[(4, -3), (1, 2)])
    references = [scene.reference, scene.deformed[0]]
    frames = np.array([np.zeros_like(scene.reference), scene.deformed[1]])
    ignore = np.zeros((160, 160))
    ignore[50:110, 60:120] = 1
    found = compare(references, frames, method=method, ignore=ignore)
    assert [bool(reason) for reason in found.failure] == [True, False]
    assert not found.valid[1].all()

    # The same from arrays that are on the device already, wherever the work is done.
    uploaded = [cuda.asarray(image) for image in references], cuda.asarray(frames)
    options = {"method": method, "ignore": cuda.asarray(ignore)}
    expected = measure(*uploaded, "cpu", **options)
    assert_agree(found, expected)
    assert_agree(measure(*uploaded, "cuda", **options), expected)


@pytest.mark.parametrize("dtype", [">u2", np.longdouble])
def test_dtypes_that_a_gpu_lacks(cuda, pair, dtype):
    compare(*pair.astype(dtype)[:, ::-1], method="paper", spacing=40, n_bootstrap=5)


def test_unrelated_images_are_refused(cuda, pair, method):
    with pytest.raises(tfmuq.InputError, match="do not match"):
        measure(pair[0], pair[0, ::-1], "cuda", method=method)


def test_no_silent_fallback_without_cupy(pair, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(tfmuq.InputError, match=r"tfmuq\[cuda12\]"):
        measure(*pair, "cuda")


def test_little_free_memory_gives_the_same(cuda, pair, method, monkeypatch):
    monkeypatch.setattr(cuda.cuda.runtime, "memGetInfo", lambda: (200_000, 2**30))
    compare(*pair, method=method, spacing=32)


def test_chunks_stay_within_free_memory(cuda, traffic, pair, monkeypatch):
    options = {"method": "paper", "resample": "both", "n_bootstrap": 10}
    measure(*pair, "cuda", **options)
    whole, free = traffic.largest, 4 * 2**20
    monkeypatch.setattr(cuda.cuda.runtime, "memGetInfo", lambda: (free, 2**30))
    traffic.reset()
    measure(*pair, "cuda", **options)
    assert traffic.largest < free / 10 < free < whole


@pytest.mark.parametrize(
    ("method", "launches", "waits"), [("adaptive", 1400, 130), ("paper", 400, 40)]
)
def test_images_go_up_once_and_little_else_moves(traffic, method, launches, waits):
    scene = synth.scene("shear", size=384, snr=30)
    images = (np.array([scene.reference, scene.deformed[0]]) + 500).astype(np.uint16)
    size = images[0].nbytes
    frames = dict.fromkeys(range(2), lambda: images[1])
    options = {"method": method, "window": 32, "device": "cuda"}
    series = measure_series(images[0], frames, pixel_size=1.0, **options)
    masks = [50 * 32 * 32 * 4] * (method == "paper")

    next(series)
    assert [one for one in traffic.uploads if one > size / 10] == [size, size, *masks]
    # Spots are fitted on the host, for which each image comes back once, in float32.
    returned = [2 * size, 2 * size] * (method == "adaptive")
    assert [one for one in traffic.downloads if one > size / 3] == returned
    assert sum(traffic.downloads) - sum(returned) < size / 3
    assert traffic.launches < launches
    assert traffic.waits < waits
    traffic.reset()
    next(series)
    assert [one for one in traffic.uploads if one > size / 10] == [size, *masks]
