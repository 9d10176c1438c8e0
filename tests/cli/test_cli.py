import hashlib
import os
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr
from scipy import ndimage

import synth
import tfmuq
from tests.cli.calling import GEL, INVERT, PIV, RUN, call, contents
from tfmuq.cli import _options

pytestmark = pytest.mark.usefixtures("in_a_copy", "no_figures")
STACK = RUN.replace("ref.tif def.tif", "series.tif")


def test_run_writes_what_the_library_computes(finished):
    result = finished[1]
    assert (result.exit_code, result.stderr) == (0, "")
    assert contents().keys() == {
        *("displacement.nc", "traction.nc", "displacement.tif", "traction.tif"),
        *("summary.csv", "quality.csv", "settings.toml"),
        *("report.html", "overview.png", "overview.pdf"),
    }
    assert imagecodecs.png_decode(contents()["overview.png"]).std() > 20

    images = map(tifffile.imread, ["ref.tif", "def.tif"])
    u = tfmuq.measure_displacement(*images, pixel_size=0.4, window=32, spacing=24)
    t = tfmuq.infer_traction(u, tfmuq.Substrate(young=8e3, poisson=0.45, thickness=150))
    stored = xr.load_dataset("out/traction.nc")
    np.testing.assert_array_equal(stored.tx, t.tx)
    assert f"peak {t.magnitude.max():.0f} ± " in result.stdout
    assert (stored.young, stored.window, stored.seed) == (8000, 32, 0)
    digest = hashlib.sha256(Path("def.tif").read_bytes()).hexdigest()
    assert stored.deformed_sha256 == digest
    summary, computed = pd.read_csv("out/summary.csv"), tfmuq.compute_readouts(t, u)
    pd.testing.assert_frame_equal(summary, computed, rtol=1e-5, check_dtype=False)


def test_piv_then_invert_in_one_folder_equals_run():
    expected = tfmuq.read_traction("out/traction.nc")
    n_checks = contents()["quality.csv"].count(b"\n")
    result = call(f"{PIV} --overwrite")
    assert "Removed" in result.stdout
    measured = contents()
    assert measured.keys() == {"displacement.nc", "quality.csv", "settings.toml"}

    assert call(INVERT).exit_code == 0
    for name in "displacement.nc", "settings.toml":
        assert contents()[name] == measured[name]
    assert contents()["quality.csv"].count(b"\n") == n_checks
    np.testing.assert_array_equal(
        tfmuq.read_traction("out/traction.nc").ty, expected.ty
    )


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_each_labelled_cell_gets_readouts(scene, method):
    labels = scene.mask * (1 + 6 * (np.arange(224) > 112))
    tifffile.imwrite("mask.tif", labels.astype(np.uint8))
    command = f"{RUN} --mask mask.tif --method {method} --n-draws 5 --young-std 800"
    assert call(command, "new").exit_code == 0
    stored = xr.load_dataset("new/traction.nc")
    digest = hashlib.sha256(Path("mask.tif").read_bytes()).hexdigest()
    assert (stored.mask_sha256, stored.young_std) == (digest, 800)
    assert ("masked" in stored.attrs) == (method == "adaptive")
    assert stored.sizes["draw"] == 5
    force = pd.read_csv("new/summary.csv").query("quantity == 'total_force'")
    assert force["region"].tolist() == ["field", "cell 1", "cell 7"]
    assert (force["std"] / force["mean"] >= 0.1).all()
    assert method == "paper" or (force["std"] / force["mean"] < 0.12).all()


def test_a_neighbour_that_is_ignored_adds_nothing_to_the_field():
    ignore = np.zeros((224, 224), np.uint8)
    ignore[:, 112:] = 1
    tifffile.imwrite("ignore.tif", ignore)
    assert call(f"{RUN} --ignore ignore.tif", "new").exit_code == 0
    u = tfmuq.read_displacement("new/displacement.nc")
    assert not u.valid[..., u.x > 130 * 0.4].any()
    whole, half = (
        pd.read_csv(f"{out}/summary.csv").set_index("quantity")["mean"]["total_force"]
        for out in ("out", "new")
    )
    assert half / whole == pytest.approx(0.5, abs=0.1)
    assert "--ignore ignore.tif" in call(f"invert new {GEL}", "other").stderr


def write_calibrated(name, pixel_size):
    image = tifffile.imread(name)
    calibration = {"resolution": (1 / pixel_size,) * 2, "metadata": {"unit": "um"}}
    tifffile.imwrite(name, image, imagej=True, **calibration)


def test_the_pixel_size_comes_from_the_files_unless_it_is_given():
    bare = PIV.replace("--pixel-size 0.4", "")
    write_calibrated("def.tif", 0.4)
    assert "0.4 µm, from" in call(bare, "a").stdout
    found, given = (
        tfmuq.read_displacement(f"{o}/displacement.nc") for o in ("a", "out")
    )
    np.testing.assert_allclose(found.ux, given.ux, rtol=1e-6)
    assert "the file records 0.4" in call(f"{bare} --pixel-size 0.2", "b").stderr
    assert "the file records 0.4" in Path("b/quality.csv").read_text(encoding="utf-8")
    write_calibrated("ref.tif", 0.2)
    assert "0.2 µm and the deformed image 0.4" in call(bare, "c").stderr


def test_an_automatic_window_is_chosen_and_recorded():
    result = call("piv ref.tif series.tif --pixel-size 0.4", "new")
    settings = tfmuq.read_displacement("new/displacement.nc").settings
    assert (
        f"{settings['window']} px (auto). {settings['window_choice']}" in result.stdout
    )
    assert f"window = {settings['window']}" in Path("new/settings.toml").read_text()


def test_a_table_is_inverted_like_the_vectors_that_it_holds(scene):
    u = tfmuq.measure_displacement(scene.reference, scene.deformed[0], pixel_size=0.4)
    x, y = np.meshgrid(u.x, u.y)
    columns = {"x": x, "y": y, "ux": u.ux[0], "uy": u.uy[0]}
    table = pd.DataFrame({name: one.ravel() / 0.4 for name, one in columns.items()})
    table.to_csv("piv.csv", index=False)
    command = f"invert piv.csv {GEL} --pixel-size 0.4 --mask mask.tif"
    assert "--table-units" in call(command, "new").stderr
    command += " --table-units px --y-axis down"
    assert "in µm, not in pixels" in call(f"{command} --table-window 900", "new").stderr
    said = call(f"{command} --table-window 12.8", "new").stdout
    assert "6.4 µm apart, 12.8 µm wide" in said
    assert tfmuq.read_traction("new/traction.nc").settings["table_window"] == 12.8
    assert "leave out" in call(f"{INVERT} --table-window 0", "other").stderr
    beads, vectors = (
        pd.read_csv(f"{out}/summary.csv").query("quantity == 'net_moment'")["mean"]
        for out in ("out", "new")
    )
    assert vectors.iloc[-1] == pytest.approx(beads.iloc[0], rel=0.15)


def test_smoothing_reaches_the_maps_and_the_summary(finished):
    said = call(f"{INVERT} --smoothing 4", "new").stdout
    plain, smooth = (
        tfmuq.read_traction(f"{out}/traction.nc") for out in ("out", "new")
    )
    expected = ndimage.gaussian_filter(plain.tx[0], 4 / plain.spacing[0])
    np.testing.assert_allclose(smooth.tx[0], expected, atol=0.03 * expected.max())
    assert "a Gaussian of σ 4 µm" in said
    assert f"{plain.resolution[0]:.2g} µm (FWHM)" in finished[1].stdout
    assert "smoothing = 4.0" in Path("new/settings.toml").read_text()
    assert "not plausible" in call(f"{INVERT} --smoothing -1", "other").stderr


def test_invert_elsewhere_passes_options_and_admits_non_convergence():
    options = "--seed 7 --prior identity --force-balance --no-beta --bead-depth 0.2"
    options += " --method paper"
    result = call(f"{INVERT} {options} --n-chains 2 --max-steps 50", out="new/deep")
    assert "a look before you use these numbers" in result.stdout
    assert "converge" in result.stderr
    assert "displacement.nc" in contents("new/deep")
    stored = xr.load_dataset("new/deep/traction.nc")
    assert (stored.seed, stored.prior, stored.bead_depth) == (7, "identity", 0.2)
    assert (stored.attrs["force_balance"], stored.attrs["beta"]) == (1, 0)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (RUN, "--overwrite"),
        (PIV, "--overwrite"),
        (INVERT, "traction.nc"),
        (f"{RUN} --out ref.tif", "cannot write"),
        *[
            (f"{command} --overwrite", cause)
            for command, cause in [
                (RUN.replace("def.tif", "absent.tif"), "absent.tif does not exist"),
                (RUN.replace("def.tif", "[red]notes.tif"), "[red]notes.tif"),
                (RUN.replace("def.tif", "small.tif"), "differ in size"),
                (RUN.replace("def.tif", "blank.tif"), "no beads"),
                (f"{RUN} --young 8", "kPa"),
                (f"{RUN} --young nan", "modulus"),
                (f"{RUN} --poisson 0.6", "Poisson"),
                (f"{RUN} --pixel-size 400", "µm per pixel"),
                (f"{RUN} --method paper --n-chains 1", "n_chains"),
                (f"{INVERT} --pixel-size 0.2", "0.4 and not 0.2"),
                (f"invert out/traction.nc {GEL} --out new", "holds traction"),
                (f"invert ref.tif {GEL}", "with tfmuq run"),
                (RUN.replace("--pixel-size 0.4", ""), "give --pixel-size"),
                (RUN.replace("def.tif", ""), "--reference-frames"),
                (f"{RUN} --reference-frames 4", "--reference-frames"),
                (f"{RUN.replace('ref.tif', 'mixed.tif')}", "same relaxed gel"),
                (f"{STACK} --reference-frames last --frames last", "none is left"),
                (RUN.replace("def.tif", "out/traction.tif"), "replace or join"),
                (RUN.replace("def.tif", "out"), "replace or join"),
                (f"{RUN} --frames 1", "counts from 0"),
                (f"{RUN} --young-std 0.1", "for 10%, give 800"),
                (f"{RUN} --mask small.tif", "224"),
                (f"{RUN} --mask mask.tif --mask-dilation -1", "--mask-dilation"),
            ]
        ],
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(command, cause):
    earlier = contents()
    result = call(command)
    assert (result.exit_code, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    assert cause in message
    assert contents() == earlier


def test_the_gel_and_folder_are_checked_before_the_images_are_read():
    Path("ref.tif").unlink()
    assert "--overwrite" in call(RUN).stderr
    assert "Poisson" in call(f"{RUN} --poisson 2", out="new").stderr
    assert not Path("new").exists()


@pytest.mark.parametrize("option", ["young", "poisson", "thickness"])
def test_calibration_has_no_default(option):
    words = RUN.split()
    at = words.index(f"--{option}")
    result = call(" ".join(words[:at] + words[at + 2 :]), out="new")
    assert result.exit_code == 2
    assert "Missing option" in result.stderr


def test_doubtful_units_are_questioned_but_a_soft_gel_is_not():
    Path("ref.tif").unlink()
    assert "Warning" not in call(f"{RUN} --young 100", out="new").stderr
    for option in ("--young 50", "--pixel-size 2.5", "--thickness 0.1"):
        assert f"Warning: {option} is unusual" in call(f"{RUN} {option}", "new").stderr


@pytest.mark.skipif(os.name == "nt", reason="signals end a process at once on Windows")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_saving_keeps_earlier_results(monkeypatch, number):
    earlier = contents()
    interrupt = {"report.html": lambda _: signal.raise_signal(number)}
    monkeypatch.setattr("tfmuq.report.writers", lambda _: interrupt)
    result = call(f"{PIV} --seed 1 --overwrite")
    assert result.exit_code == 130
    assert result.stderr.endswith("Error: interrupted\n")
    assert contents() == earlier


def test_a_ruined_frame_is_reported_and_the_rest_kept():
    result = call(RUN.replace("def.tif", "ruined.tif"), out="new")
    assert result.exit_code == 3
    assert "Error: Frame 0: " in result.stderr
    assert "1 of 2 analysed" in result.stdout
    tx = tfmuq.read_traction("new/traction.nc").tx
    assert np.isnan(tx[0]).all()
    assert np.isfinite(tx[1]).all()


def test_swapped_images_are_pointed_out():
    result = call(RUN.replace("ref.tif def.tif", "def.tif ref.tif"), out="new")
    assert "push outward" in result.stderr


@pytest.mark.parametrize("command", [[], ["run"]])
def test_help_loads_no_numerical_library(command):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tfmuq", *command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.split()[-1].split(".")[0] for line in process.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "matplotlib", "numpy"}


def test_the_defaults_in_the_help_are_the_library_s():
    images = map(tifffile.imread, ["ref.tif", "def.tif"])
    images, runs = list(images), {}
    for chosen in {"method": "paper"}, {}:
        u = tfmuq.measure_displacement(*images, pixel_size=0.4, **chosen)
        t = tfmuq.infer_traction(
            u, tfmuq.Substrate(young=8e3, poisson=0.45, thickness=150), **chosen
        )
        runs[t.settings["method"]] = t.settings
    actual = {**runs["paper"], **t.settings}
    actual |= {"align": "align" if actual["align"] else "no-align"}
    actual |= {"spacing": f"window / {actual['window'] // actual['spacing']}"}
    actual |= {"beta": "beta" if actual["beta"] else "no-beta"}
    actual["n_draws"] = f"{actual['n_draws']}, or {runs['paper']['n_draws']} for paper"
    groups = _options.Common, _options.Gel, _options.Measurement, _options.Inference
    shown = {
        item.name: text
        for group in groups
        for item in fields(group)
        if isinstance(text := item.type.__metadata__[0].show_default, str)
    }
    assert shown.pop("window") == "auto"
    assert len(shown) > 10
    assert shown == {name: str(actual[name]) for name in shown}


def test_a_pattern_that_the_shell_expanded_is_explained():
    result = call(f"{RUN} series.tif", "new")
    assert (result.exit_code, "quotes" in result.stderr) == (2, True)


def test_a_blank_patch_over_an_adhesion_is_pointed_out(scene):
    u = tfmuq.read_displacement("out/displacement.nc")
    row, column = np.unravel_index(np.nanargmax(np.hypot(u.ux, u.uy)), u.ux.shape)[1:]
    top, left = (round(one / 0.4) - 30 for one in (u.y[row], u.x[column]))
    for name in "ref.tif", "def.tif":
        image = tifffile.imread(name)
        image[top : top + 60, left : left + 60] = np.median(image)
        tifffile.imwrite(name, image)
    assert "unmeasured gap" in call(f"{PIV} --spacing 16", "new").stderr


def test_windows_wider_than_the_adhesions_are_pointed_out():
    scene = synth.scene("micropattern", size=512, rng=3)
    for window, status in (64, "warning"), (32, "ok"):
        u = tfmuq.measure_displacement(
            scene.reference, scene.deformed, pixel_size=1, method="paper", window=window
        )
        checks = tfmuq.check_quality(u).set_index("check")
        assert checks["status"]["resolution"] == status
