import hashlib
import inspect
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
import xarray as xr
from typer.testing import CliRunner

import synth
import tfmuq
from tfmuq.cli import _options, app

GEL = "--young 8000 --poisson 0.45 --thickness 150"
PIV = "piv ref.tif def.tif --pixel-size 0.4 --window 32 --spacing 24"
RUN = f"{PIV.replace('piv', 'run')} {GEL}"
INVERT = f"invert out/displacement.nc {GEL}"


def call(command, out="out"):
    name, *arguments = command.split()
    line = [name, "--out", out, *arguments]
    return CliRunner().invoke(app, line, catch_exceptions=False)


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with a pair of images and `out` from one run, and what that printed."""
    folder = tmp_path_factory.mktemp("finished")
    scene = synth.scene("micropattern", size=288, pixel_size=0.4, peak=1500, rng=0)
    images = {
        "ref": scene.reference,
        "def": scene.deformed[0],
        "small": scene.reference[:200],
        "blank": 0 * scene.reference,
        "ruined": np.stack([0 * scene.reference, scene.deformed[0]]),
    }
    for name, image in images.items():
        tifffile.imwrite(folder / f"{name}.tif", image)
    (folder / "[red]notes.tif").write_text("not an image")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, call(RUN)


@pytest.fixture(autouse=True)
def _in_a_copy(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished[0], tmp_path / "copy"))


def test_run_writes_what_the_library_computes(finished):
    result = finished[1]
    assert (result.exit_code, result.stderr) == (0, "")
    assert contents().keys() == {"displacement.nc", "traction.nc", "overview.png"}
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


def test_piv_then_invert_in_one_folder_equals_run():
    expected = tfmuq.read_traction("out/traction.nc")
    result = call(f"{PIV} --overwrite")
    assert "Removed" in result.stdout
    measured = contents()
    assert measured.keys() == {"displacement.nc", "overview.png"}

    assert call(INVERT).exit_code == 0
    assert contents()["displacement.nc"] == measured["displacement.nc"]
    assert contents()["overview.png"] != measured["overview.png"]
    np.testing.assert_array_equal(
        tfmuq.read_traction("out/traction.nc").ty, expected.ty
    )


def test_mask_is_applied_and_recorded():
    mask = np.zeros((288, 288), np.uint8)
    mask[40:250, 40:250] = 255
    tifffile.imwrite("mask.tif", mask)
    assert call(f"{RUN} --mask mask.tif --overwrite").exit_code == 0
    stored = xr.load_dataset("out/traction.nc")
    assert stored.tx.any()
    assert (
        stored.mask_sha256 == hashlib.sha256(Path("mask.tif").read_bytes()).hexdigest()
    )
    assert stored.masked == 1
    assert (
        "option of the adaptive"
        in call(f"{RUN} --mask mask.tif --method paper", "b").stderr
    )


def test_invert_elsewhere_passes_options_and_admits_non_convergence():
    options = "--seed 7 --prior identity --force-balance --no-beta --bead-depth 0.2"
    options += " --method paper"
    result = call(f"{INVERT} {options} --n-chains 2 --max-steps 50", out="new/deep")
    assert "DID NOT CONVERGE" in result.stdout
    assert "Warning: frame 0 has not converged" in result.stderr
    assert len(contents("new/deep")) == 3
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
                (INVERT.replace("displacement", "traction"), "holds traction"),
                (f"invert ref.tif {GEL}", "cannot be read"),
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


@pytest.mark.parametrize("option", ["pixel-size", "young", "poisson", "thickness"])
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
    monkeypatch.setattr(
        "tfmuq.report.save_overview", lambda *_: signal.raise_signal(number)
    )
    result = call(f"{PIV} --seed 1 --overwrite")
    assert (result.exit_code, result.stderr) == (130, "Error: interrupted\n")
    assert contents() == earlier


def test_a_ruined_frame_is_reported_and_the_rest_kept():
    result = call(RUN.replace("def.tif", "ruined.tif"), out="new")
    assert result.exit_code == 3
    assert "frame 0 failed" in result.stderr
    assert "1 of 2 measured" in result.stdout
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
    gel = inspect.signature(tfmuq.Substrate).parameters["bead_depth"].default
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
    actual |= {"rng": actual["seed"], "bead_depth": f"{gel:g}"}
    actual |= {"spacing": f"window / {actual['window'] // actual['spacing']}"}
    actual |= {"beta": "beta" if actual["beta"] else "no-beta"}
    for name in "window", "n_draws":
        actual[name] = f"{actual[name]}, or {runs['paper'][name]} for paper"
    groups = _options.Analysis, _options.Gel, _options.Measurement, _options.Inference
    shown = {
        item.name: text
        for group in groups
        for item in fields(group)
        if isinstance(text := item.type.__metadata__[0].show_default, str)
    }
    assert len(shown) > 10
    assert shown == {name: str(actual[name]) for name in shown}
