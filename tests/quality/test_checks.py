from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

import synth
import tfmuq
from tests.quality.accuracy import beads
from tfmuq import Displacement, Traction, check_quality, image_statistics

AXIS = np.arange(64.0)
PLACE = AXIS + 1j * AXIS[:, None]


def table(shift=0 * PLACE, **changes):
    """A displacement as imported: no beads, error bars, drift or settings."""
    fields = {
        "ux": shift.real[None],
        "uy": shift.imag[None],
        "valid": np.ones((1, *shift.shape), bool),
        "failure": np.array([""]),
    }
    fields |= dict.fromkeys(["ux_std", "uy_std"], np.zeros((1, *shift.shape)))
    fields |= dict.fromkeys(["drift_x", "drift_y", "rotation"], np.zeros(1))
    fields |= {name: np.asarray(value) for name, value in changes.items()}
    return Displacement(x=AXIS, y=AXIS, **fields)


def traction(force, std=0.02):
    spread = np.full((1, *force.shape), std)
    return Traction(
        x=AXIS,
        y=AXIS,
        tx=force.real[None],
        ty=force.imag[None],
        tx_draws=force.real[None, None],
        ty_draws=force.imag[None, None],
        **dict.fromkeys(["tx_std", "ty_std", "angle_std"], spread),
        converged=np.array([True]),
        failure=np.array([""]),
    )


def cell(centre, radius=7, count=5):
    ways = np.exp(2j * np.pi * np.arange(count) / count)
    return sum(-w * np.exp(-(abs(PLACE - centre - radius * w) ** 2) / 4) for w in ways)


def sheet(seed):
    noise = np.random.default_rng(seed).normal(size=(2, 64, 64))
    tx, ty = ndimage.gaussian_filter(noise, (0, 3, 3))
    return 10 * (tx + 1j * ty)


def readouts(**regions):
    rows = [
        (0, region, quantity, *values)
        for region, quantities in regions.items()
        for quantity, values in quantities.items()
    ]
    return pd.DataFrame(
        rows, columns=["frame", "region", "quantity", "mean", "lower", "upper"]
    )


def rows(*results, **inputs):
    return check_quality(*results, **inputs).set_index("check")


def flagged(*results, **inputs):
    return set(rows(*results, **inputs).query("status != 'ok'").index)


def analysed(reference, deformed, pixel_size, gel, method, mask=None):
    u = tfmuq.measure_displacement(
        reference, deformed, pixel_size=pixel_size, method=method
    )
    t = tfmuq.infer_traction(u, gel, method=method)
    return rows(
        u,
        t,
        readouts=tfmuq.compute_readouts(t, u, mask=mask),
        reference=image_statistics(reference),
        deformed=[image_statistics(deformed)],
    )


@pytest.mark.parametrize("method", ["adaptive", "paper"])
@pytest.mark.parametrize(
    ("name", "order", "expected"),
    [
        ("adhesions", 1, set()),
        ("monolayer", 1, set()),
        ("adhesions", -1, {"swapped_images"}),
        ("no_cell", 1, {"significance"}),
    ],
)
def test_whole_analyses_warn_only_of_their_fault(method, name, order, expected):
    scene = synth.scene(name, size=384, faults=True, rng=11)
    images = (scene.reference, scene.deformed[0])[::order]
    found = analysed(*images, scene.pixel_size, scene.substrate, method, scene.mask)
    assert set(found.query("status != 'ok'").index) == expected
    if name != "monolayer":  # which also moves the gel as a whole
        assert found.loc["drift", "value"] == pytest.approx(1.3, abs=0.15)
    assert ("torque_balance" in found.index) == (name != "no_cell")


@pytest.mark.parametrize(("order", "expected"), [(1, []), (-1, ["swapped_images"])])
def test_the_real_doublet_both_ways_round(data, order, expected):
    images = [
        tifffile.imread(data / "real" / "doublet" / f"{name}.tif", key=0)
        for name in ("AK", "BK")[::order]
    ]
    gel = tfmuq.Substrate(young=19660, poisson=0.5, thickness=np.inf)
    found = analysed(*images, 0.108, gel, "paper")
    assert list(found.query("status != 'ok'").index) == expected


@pytest.mark.parametrize(
    ("both", "later", "expected"),
    [
        ({}, {}, set()),
        ({"density": 0.001}, {}, {"bead_density"}),
        ({}, {"density": 0}, {"bead_density"}),
        ({"bit_depth": 10}, {}, {"saturation"}),
        ({}, {"bead_sigma": 1.35}, set()),
        ({}, {"bead_sigma": 2.0}, {"focus_change"}),
        ({"bead_sigma": 2.0}, {"bead_sigma": 1.2}, {"focus_change"}),
    ],
)
def test_faults_of_the_images(both, later, expected):
    first, second = (
        image_statistics(beads(size=384, snr=30, offset=100, **options))
        for options in (both, both | later)
    )
    assert flagged(table(), reference=first, deformed=[second]) == expected


def test_what_lacks_its_input_is_left_out():
    found = check_quality(table())
    assert list(found) == ["frame", "check", "value", "unit", "status", "message"]
    assert list(found["check"]) == ["valid_fraction", "drift", "rotation", "strain"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"valid": [PLACE.real > 8]}, set()),
        ({"valid": [PLACE.real > 20]}, {"valid_fraction"}),
        ({"valid": [PLACE.real > 20], "bead_std": [[1.0]]}, set()),
        ({"valid": [PLACE.real > 40], "bead_std": [[1.0]]}, {"valid_fraction"}),
        ({"valid": [PLACE.real < 0]}, {"valid_fraction"}),
        ({"drift_x": [3.0], "rotation": [0.01]}, set()),
        ({"drift_y": [-9.0]}, {"drift"}),
        ({"rotation": [-0.03]}, {"rotation"}),
    ],
)
def test_faults_of_the_displacement(changes, expected):
    assert flagged(table(**changes)) == expected


@pytest.mark.parametrize("turn", [0, 0.7])
@pytest.mark.parametrize("stretch", [0, 0.1, 0.3, -0.3])
def test_strain_is_the_change_of_length_whatever_the_turn(stretch, turn):
    moved = (PLACE + stretch * PLACE.real) * np.exp(1j * turn)
    found = rows(table(moved - PLACE)).loc["strain"]
    assert found["value"] == pytest.approx(abs(stretch), abs=1e-9)
    assert (found["status"] == "warning") == (abs(stretch) > 0.2)


@pytest.mark.parametrize("seed", range(4))
def test_noise_and_false_vectors_are_not_strain(seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(64, 64, 2)) @ [1, 1j]
    spikes = np.zeros_like(PLACE)
    spikes[5::9, 5::9] = 30
    assert not flagged(table(0.5 * noise))
    assert rows(table(spikes)).loc["strain", "value"] == 0
    assert flagged(table(0.05 * noise + 0.3 * PLACE.real)) == {"strain"}


def true_strain(scene, step):
    """The largest principal stretch of the surface, over lengths of 2 `step` µm."""
    x = np.arange(0, scene.pixel_size * len(scene.reference), step)
    slopes = np.gradient(
        scene.displacement(x, x[:, None], depth=0.0), step, axis=(2, 1)
    )
    stretches = np.linalg.svdvals(np.eye(2) + np.transpose(slopes, (2, 3, 1, 0)))
    return abs(stretches - 1).max()


def test_the_strain_of_a_known_traction_is_the_gels():
    scene = synth.scene("adhesions", size=192, n_adhesions=4, peak=2000, density=0)
    force = [1, 1j] @ scene.traction(AXIS, AXIS[:, None]).swapaxes(0, 1)
    exact = replace(traction(force), settings=scene.substrate.settings)
    found = rows(table(), exact).loc["strain"]
    assert found["value"] == pytest.approx(true_strain(scene, 0.2), rel=0.03)
    assert found["status"] == "warning"


@pytest.mark.parametrize(("stress", "status"), [(100.0, "ok"), (800.0, "warning")])
def test_the_strain_at_sharp_adhesions_is_found_from_their_images(stress, status):
    scene = synth.scene("focal_adhesions", size=256, n_adhesions=12, stress=stress)
    images = scene.reference, scene.deformed[0]
    found = analysed(*images, scene.pixel_size, scene.substrate, "adaptive")
    # At a sharp edge the truth keeps growing as it is taken over shorter lengths.
    coarse, fine = (true_strain(scene, px * scene.pixel_size) for px in (4, 1))
    assert coarse / 1.5 < found.loc["strain", "value"] < 1.5 * fine
    assert found.loc["strain", "status"] == status


def test_traction_that_only_a_patch_of_nodes_shows_is_significant():
    force, rng = cell(32 + 32j), np.random.default_rng(0)
    noise = rng.normal(0, 0.5, (2, 1, 32, 64, 64))
    nodes = traction(force, std=0.5)
    nodes = replace(
        nodes, tx_draws=force.real + noise[0], ty_draws=force.imag + noise[1]
    )
    resolved = replace(nodes, resolution=np.array([4.0]))
    assert flagged(table(), nodes) == {"significance"}
    assert not flagged(table(), resolved)
    tx, ty = rng.normal(0, 0.5, (2, 1, 64, 64))
    bare = replace(
        resolved, tx=tx, ty=ty, tx_draws=tx + noise[0], ty_draws=ty + noise[1]
    )
    assert flagged(table(), bare) == {"significance"}


def test_beads_show_strain_that_windows_miss_and_false_beads_show_none():
    rng = np.random.default_rng(0)
    place = rng.uniform(0, 64, (2000, 2)) @ [1, 1j]
    noise = rng.normal(0, 0.003, (2000, 2)) @ [1, 1j]

    def strain(shift):
        columns = place.real, place.imag, shift.real, shift.imag, np.ones(2000)
        names = "bead_x", "bead_y", "bead_ux", "bead_uy", "bead_std"
        beads = {name: [one] for name, one in zip(names, columns, strict=True)}
        return rows(table(**beads)).loc["strain", "value"]

    band = 0.3 * np.clip(place.real - 30, 0, 5)
    assert strain(noise + band) == pytest.approx(0.3, rel=0.1)
    assert strain(noise + 2.0 * (np.arange(2000) % 100 == 0)) < 0.2


def test_nothing_outside_a_mask_counts_as_noise_or_signal():
    inside = abs(PLACE - 32 - 32j) < 14
    masked = traction(cell(32 + 32j) * inside, std=0.02 * inside)
    assert not flagged(table(), masked)
    assert flagged(table(), traction(0 * PLACE, std=0.0)) == {"significance"}
    # Weak all over the cell is more than noise, however much bare gel there is.
    assert "significance" not in flagged(
        table(), traction(2.5 * inside, std=1.0 * inside)
    )


def test_convergence_and_significance():
    pull = traction(cell(32 + 32j))
    noise = np.random.default_rng(0).normal(size=(64, 64, 2)) @ [1, 1j]
    assert not flagged(table(), pull)
    assert flagged(table(), replace(pull, converged=np.zeros(1, bool))) == {
        "convergence"
    }
    assert flagged(table(), traction(noise, std=1.0)) == {"significance"}
    # Weak everywhere, as in a monolayer, is still more than noise.
    assert not flagged(table(), traction(2.5 * noise / abs(noise), std=1.0))


@pytest.mark.parametrize("centres", [[32 + 32j], [16 + 14j, 48 + 20j, 28 + 48j]])
def test_swapped_images_with_one_cell_or_several(centres):
    force = sum(map(cell, centres))
    assert (
        "right order" in rows(table(), traction(force)).loc["swapped_images", "message"]
    )
    assert not flagged(table(), traction(force))
    assert flagged(table(), traction(-force)) == {"swapped_images"}


@pytest.mark.parametrize("seed", range(5))
def test_a_monolayer_cannot_show_the_order(seed):
    for force in sheet(seed), -sheet(seed):
        found = rows(table(), traction(force)).loc["swapped_images"]
        assert found["status"] == "ok"
        assert "cannot show" in found["message"]


@pytest.mark.parametrize(
    ("count", "inward", "expected"),
    [(6, 9, set()), (6, -9, {"swapped_images"}), (6, -3, set()), (1, -9, set())],
)
def test_labelled_cells_show_the_order_in_a_crowd(count, inward, expected):
    one = {"contractility": [inward] * 3, "total_force": [10] * 3}
    cells = readouts(**{f"cell {label}": one for label in range(count)})
    assert flagged(table(), traction(sheet(0)), readouts=cells) == expected


@pytest.mark.parametrize("kind", ["force", "torque"])
def test_balance_is_judged_by_its_interval_and_only_for_whole_cells(kind):
    sure, unsure, none = (
        {f"{kind}_imbalance": values}
        for values in ((0.3, 0.2, 0.4), (0.3, 0.05, 0.6), (0.01, 0, 0.02))
    )
    whole, fault = traction(cell(32 + 32j)), {f"{kind}_balance"}
    assert flagged(table(), whole, readouts=readouts(field=sure)) == fault
    assert flagged(table(), whole, readouts=readouts(field=none, a=sure)) == fault
    assert not flagged(table(), whole, readouts=readouts(field=unsure))
    assert not flagged(table(), whole, readouts=readouts(field=none, a=sure, b=sure))
    for force in sheet(0), cell(4 + 32j):
        found = rows(table(), traction(force), readouts=readouts(field=sure))
        assert found.loc[f"{kind}_balance", "status"] == "ok"
        assert "no fault" in found.loc[f"{kind}_balance", "message"]


def test_a_failed_frame_gives_its_reason_under_its_own_number():
    pull = traction(cell(32 + 32j))
    u = Displacement.from_outcomes([table(), "it is blank", table()], [4, 7, 9])
    t = Traction.from_outcomes([pull, "it is blank", "the solver broke"], [4, 7, 9])
    found = check_quality(u, t, deformed=[None] * 3)
    failed = found[found["status"] == "failed"].set_index("frame")["message"]
    assert list(failed.index) == [7, 9]
    assert "it is blank" in failed[7]
    assert "the solver broke" in failed[9]
    assert found.groupby("frame").size().to_dict() == {4: 7, 7: 1, 9: 5}


def test_inputs_of_other_frames_are_refused():
    later = replace(traction(cell(32 + 32j)), frame_number=np.array([3]))
    with pytest.raises(tfmuq.InputError, match="different frames"):
        check_quality(table(), later)
    with pytest.raises(tfmuq.InputError, match="each of the 1 frames"):
        check_quality(table(), deformed=[])
