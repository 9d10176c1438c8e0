"""The adaptive inversion, against a dense posterior and against known traction."""

import math
from dataclasses import replace

import numba
import numpy as np
import pytest
import tifffile
from scipy.special import expit

import synth
import tfmuq
from tfmuq.inference._adaptive._blur import Blur
from tfmuq.inference._adaptive._conditional import Conditional
from tfmuq.inference._adaptive._fit import DRAW_TOLERANCE
from tfmuq.inference._adaptive._lattice import Lattice
from tfmuq.inference._adaptive._optics import Optics
from tfmuq.inference._adaptive._prior import Prior

GEL = tfmuq.Substrate(young=5e3, poisson=0.45, thickness=100)


def measured(name, method="adaptive", **options):
    scene = synth.scene(name, **{"size": 384, "rng": 30} | options)
    return scene, tfmuq.measure_displacement(
        scene.reference,
        scene.deformed,
        pixel_size=scene.pixel_size,
        method=method,
        window=32,
    )


def mean_of(traction):
    return np.concatenate([traction.tx, traction.ty])


def std_of(traction):
    return np.concatenate([traction.tx_std, traction.ty_std])


def score(scene, traction):
    """Relative RMS error, and coverage of the foreground and the background."""
    truth = scene.traction(traction.x, traction.y[:, None])
    error, size = mean_of(traction) - truth, (truth**2).sum(axis=0)
    held, foreground = abs(error) < 1.96 * std_of(traction), size >= size.mean()
    relative = np.linalg.norm(error) / np.linalg.norm(truth)
    return relative, held[:, foreground].mean(), held[:, ~foreground].mean()


@pytest.fixture(scope="module")
def cell():
    scene, displacement = measured("micropattern", size=512)
    return scene, displacement, tfmuq.infer_traction(displacement, scene.substrate)


def test_conditional_is_the_dense_posterior_with_drift_optics_and_mean_unknown():
    rng = np.random.default_rng(0)
    lattice = Lattice.around(np.array([[0, 0], [12.0, 8.0]]), 4.0, GEL, 0.0)
    shape, n = lattice.shape, 2 * np.prod(lattice.shape)
    x, y = lattice.nodes
    prior = Prior(
        lattice, 9 + 2 * np.sin(x / 9) * np.cos(y[:, None] / 7), Blur(0.6, 2.6)
    )
    points, weights = rng.random((2, 60)) * [[12], [8]], rng.uniform(1e3, 1e4, 60)
    shifts, sites = rng.normal(0, 0.1, (2, 60)), lattice.sites(points)
    optics = Optics(points, weights, None)
    posterior = Conditional(prior, sites, optics)

    # Plain least squares in the unknowns c, the optics and the mean traction.
    units = np.eye(n).reshape(n, 2, *shape)
    uniform = np.kron(np.eye(2), np.ones((n // 2, 1)))
    root = np.tile(np.sqrt(weights), 2)[:, None]
    px, py = points
    lens = np.array([[-py, px], [px, py], [py, px], [px, -py]]).reshape(4, -1).T
    lens_prior = np.eye(4)[1:] / np.c_[[0.0015, 0.0005, 0.0005]]
    design = np.block(
        [
            [
                root * sites.sample(units).reshape(n, -1).T,
                root * lens,
                np.zeros((120, 2)),
            ],
            [
                posterior.innovations(units).reshape(n, n).T,
                np.zeros((n, 4)),
                uniform / np.tile(prior.amplitude.ravel(), 2)[:, None],
            ],
            [np.zeros((3, n)), lens_prior, np.zeros((3, 2))],
        ]
    )
    to_traction = np.hstack(
        [lattice.traction(units).reshape(n, n).T, np.zeros((n, 4)), uniform]
    )
    gain = to_traction @ np.linalg.pinv(design)
    mean, std = (
        gain[:, :120] @ (root[:, 0] * shifts.ravel()),
        np.linalg.norm(gain, axis=1),
    )

    solved = posterior.solve(shifts[None], np.zeros((1, 2, *shape)), 1e-5)
    assert np.all(abs(posterior.traction(solved).ravel() - mean) < 0.01 * std)
    targets = rng.normal(size=(1500, 2, *shape))
    errors = rng.normal(size=(1500, 2, 60)) / np.sqrt(weights)
    errors += optics.simulate(1500, [rng])
    draws = posterior.traction(
        posterior.solve(errors, targets, DRAW_TOLERANCE), targets
    )
    ratio = draws.std(axis=0).ravel() / std
    assert ratio == pytest.approx(1, abs=0.08)
    assert ratio.mean() == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("faults", [False, True])
@pytest.mark.parametrize(
    ("name", "limit"), [("islands", 0.09), ("adhesions", 0.25), ("monolayer", 0.4)]
)
def test_known_traction_is_recovered_within_its_error_bars(name, limit, faults):
    scene, displacement = measured(name, faults=faults)
    traction = tfmuq.infer_traction(displacement, scene.substrate)
    error, foreground, background = score(scene, traction)
    assert traction.converged.all()
    assert error < limit
    assert min(foreground, background) > 0.87


@pytest.mark.parametrize(
    "gel", [{"thickness": 4}, {"thickness": math.inf}, {"bead_depth": 1.5}], ids=str
)
def test_other_gels(gel):
    substrate = replace(GEL, poisson=0.5, **gel)
    scene, displacement = measured("islands", substrate=substrate, snr=30)
    error, *coverage = score(scene, tfmuq.infer_traction(displacement, substrate))
    assert error < 0.1
    assert min(coverage) > 0.87


def test_peak_and_draws(cell):
    scene, _, traction = cell
    assert traction.magnitude.max() == pytest.approx(700, abs=3 * traction.std.max())
    assert score(scene, traction)[0] < 0.08
    assert traction.tx_draws.shape == (1, 96, *traction.tx.shape[1:])
    # The error bar is the draws' spread, pooled with its neighbours'.
    ratio = traction.tx_draws.std(axis=1, ddof=1) / traction.tx_std
    assert ratio.mean() == pytest.approx(1, abs=0.02)
    assert ratio.std() < 0.07
    # Joint draws: the force on one corner has an interval that holds the truth.
    corner = np.outer(traction.y < 41, traction.x < 41)
    truth = scene.traction(traction.x, traction.y[:, None])[0, corner].sum()
    forces = traction.tx_draws[0][:, corner].sum(axis=1)
    assert abs(forces.mean() - truth) < 3 * forces.std() < 0.2 * truth


@pytest.mark.parametrize("rotation", [0, 0.5])
def test_no_cell_gives_no_traction_despite_drift_rotation_and_refocusing(rotation):
    scene, displacement = measured(
        "no_cell", faults=True, rotation=rotation, drift=(9, -7)
    )
    traction = tfmuq.infer_traction(displacement, scene.substrate)
    assert np.mean(abs(mean_of(traction)) > 1.96 * std_of(traction)) < 0.02
    assert traction.magnitude.max() < 10


def test_nothing_depends_on_units(cell):
    scene, _, traction = cell
    displacement = tfmuq.measure_displacement(
        scene.reference * 7.0, scene.deformed * 7.0, pixel_size=100 * scene.pixel_size
    )
    gel = replace(scene.substrate, young=8e-3, thickness=15_000)
    scaled = tfmuq.infer_traction(displacement, gel)
    assert np.all(
        abs(1e6 * mean_of(scaled) - mean_of(traction)) < 0.1 * std_of(traction)
    )
    np.testing.assert_allclose(1e6 * scaled.std, traction.std, rtol=0.05)


def test_sharp_edges_widen_the_error_bars():
    def discs(x, y):
        left, right = (expit((6 - np.hypot(x - x0, y - 52)) / 0.3) for x0 in (30, 74))
        return 600 * (left - right), 0 * x

    scene = synth.from_traction(
        discs, substrate=GEL, pixel_size=0.325, size=320, spacing=0.3, snr=30, rng=31
    )
    displacement = tfmuq.measure_displacement(
        scene.reference, scene.deformed, pixel_size=0.325
    )
    error, *coverage = score(scene, tfmuq.infer_traction(displacement, GEL))
    assert error < 0.35
    assert min(coverage) > 0.85


def test_beads_of_windows_marked_invalid_are_left_out(cell):
    scene, displacement, traction = cell
    left = displacement.valid & (displacement.x < 40)
    partial = tfmuq.infer_traction(replace(displacement, valid=left), scene.substrate)
    right = traction.x > 55
    assert (
        partial.magnitude[..., right].max() < 0.5 * traction.magnitude[..., right].max()
    )


def test_outliers_do_not_become_traction(cell):
    scene, displacement, clean = cell
    rng = np.random.default_rng(0)
    wild = rng.random(displacement.bead_ux.shape) < 0.04
    spoilt = displacement.bead_ux + wild * rng.normal(0, 0.4, wild.shape)
    traction = tfmuq.infer_traction(
        replace(displacement, bead_ux=spoilt), scene.substrate
    )
    assert score(scene, traction)[0] < 1.5 * score(scene, clean)[0]
    assert traction.outlier_share > 0.03


def test_hole_widens_the_error_bars():
    hole = lambda x, y: 0.02 * (np.hypot(x - 60, y - 60) > 18)  # noqa: E731
    scene, displacement = measured("monolayer", density=hole)
    traction = tfmuq.infer_traction(displacement, scene.substrate)
    centre = np.hypot(traction.x - 60, traction.y[:, None] - 60) < 8
    assert traction.std[0, centre].mean() > 1.5 * np.median(traction.std)
    assert min(score(scene, traction)[1:]) > 0.87


@pytest.mark.parametrize("error_bars", [True, False])
def test_overlapping_vectors_are_inverted_with_or_without_error_bars(error_bars):
    scene, vectors = measured("islands", "paper", size=768, snr=25)
    if not error_bars:
        missing = np.full_like(vectors.ux, np.nan)
        vectors = replace(vectors, ux_std=missing, uy_std=missing, settings={})
    error, foreground, _ = score(scene, tfmuq.infer_traction(vectors, scene.substrate))
    paper = tfmuq.infer_traction(vectors, scene.substrate, method="paper")
    assert error < score(scene, paper)[0] / 2
    assert foreground > 0.75


def test_mask_confines_traction_and_a_wrong_one_is_pointed_out(cell):
    scene, displacement, free = cell
    masked = tfmuq.infer_traction(displacement, scene.substrate, mask=scene.mask)
    far = masked.x < 4
    assert not masked.magnitude[..., far].any()
    assert not masked.std[..., far].any()
    assert not masked.tx_draws[..., far].any()
    assert score(scene, masked)[0] < 1.05 * score(scene, free)[0]
    with pytest.warns(tfmuq.TfmWarning, match="outside the mask"):
        tfmuq.infer_traction(
            displacement, scene.substrate, mask=scene.mask * (np.arange(512) < 256)
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": np.ones((500, 512))}, "size"),
        ({"mask": np.zeros((512, 512))}, "empty"),
        ({"mask": np.ones((2, 512, 512))}, "2 frames"),
        ({"mask": 1 + np.arange(512**2).reshape(512, 512)}, "photograph"),
        ({"mask": "cell.tif"}, "must be an array"),
        ({"mask": np.ones((512, 512)), "method": "paper"}, "option of the adaptive"),
        ({"prior": "identity"}, "option of the paper"),
        (
            {"substrate": tfmuq.Compliance.on_grid(GEL, (31, 31), 1)},
            "needs a Substrate",
        ),
    ],
)
def test_bad_options_are_refused(cell, options, message):
    with pytest.raises(tfmuq.InputError, match=message):
        tfmuq.infer_traction(cell[1], **{"substrate": GEL} | options)


def test_thread_count_does_not_change_the_result(cell, monkeypatch):
    scene, displacement, traction = cell
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    again = tfmuq.infer_traction(displacement, scene.substrate)
    np.testing.assert_array_equal(again.tx_draws, traction.tx_draws)


def test_series_shares_one_grid_and_survives_a_file(tmp_path):
    scene = synth.scene("micropattern", size=256, n_frames=3, amplitudes=[1, 1, 0])
    scene.deformed[1] = 0
    displacement = tfmuq.measure_displacement(
        scene.reference, scene.deformed, pixel_size=scene.pixel_size
    )
    tfmuq.write_result(displacement, tmp_path / "u.nc")
    traction = tfmuq.infer_traction(
        tfmuq.read_displacement(tmp_path / "u.nc"), scene.substrate
    )
    assert [bool(reason) for reason in traction.failure] == [False, True, False]
    assert traction.magnitude[0].max() > 400 > 20 * traction.magnitude[2].max()


def test_doublet_pulls_inward_at_four_corners(data):
    images = (
        tifffile.imread(data / "real/doublet" / f, key=0) for f in ("AK.tif", "BK.tif")
    )
    displacement = tfmuq.measure_displacement(*images, pixel_size=0.108)
    gel = tfmuq.Substrate(young=19660, poisson=0.5, thickness=math.inf)
    # Single nodes are finer than the beads can show.
    traction = tfmuq.infer_traction(displacement, gel, smoothing=1.5)
    for right in (False, True):
        for low in (False, True):
            corner = np.outer((traction.y > 54) == low, (traction.x > 54) == right)
            peak = np.argmax(traction.magnitude[0] * corner)
            assert traction.snr.flat[peak] > 5
            assert (traction.tx.flat[peak] < 0, traction.ty.flat[peak] < 0) == (
                right,
                low,
            )


def test_vectors_without_error_bars_keep_peaks_that_a_coarse_grid_cannot_show():
    scene = synth.scene("micropattern", size=512, rng=8)
    u = tfmuq.measure_displacement(
        scene.reference,
        scene.deformed,
        pixel_size=scene.pixel_size,
        method="paper",
        window=32,
    )
    bare = replace(u, ux_std=0 * u.ux, uy_std=0 * u.uy, settings={})
    error, foreground, _ = score(scene, tfmuq.infer_traction(bare, scene.substrate))
    assert error < 0.35
    assert foreground > 0.8
