import shlex

import numpy as np
import pytest
import tifffile
import xarray as xr
from typer.testing import CliRunner

import synth
from synth._cli import app


def run(line, out):
    return CliRunner().invoke(app, [*line.split(), "--out", str(out)])


def test_files_hold_the_scene_and_its_calibration(tmp_path):
    out = tmp_path / "a cell"
    result = run(
        "micropattern --size 96,128 --n-frames 3 --seed 2 --drift 0.5,-1 --set haze=0",
        out,
    )
    scene = synth.scene(
        "micropattern", size=(96, 128), n_frames=3, rng=2, drift=(0.5, -1), haze=0
    )
    assert shlex.split(result.stdout) == [
        *("tfmuq", "run", str(out / "reference.tif"), str(out / "deformed.tif")),
        *("--pixel-size", "0.1625", "--young", "8000", "--poisson", "0.45"),
        *("--thickness", "150", "--out", str(out / "result")),
    ]
    with tifffile.TiffFile(out / "deformed.tif") as tiff:
        assert np.array_equal(tiff.asarray(), scene.deformed)
        assert tiff.series[0].axes == "TYX"
        assert tiff.imagej_metadata["unit"] == "um"
        assert tiff.pages[0].resolution == pytest.approx((1 / 0.1625,) * 2)
    assert np.array_equal(tifffile.imread(out / "reference.tif"), scene.reference)
    assert np.array_equal(tifffile.imread(out / "mask.tif") == 255, scene.mask)
    truth = xr.load_dataset(out / "truth.nc").isel(frame=2, y=8, x=11)
    assert [truth.ux, truth.uy] == list(scene.displacement(truth.x, truth.y, 2))
    assert [truth.tx, truth.ty] == list(scene.traction(truth.x, truth.y, 2))
    assert (truth.drift_x, truth.drift_y, truth.young) == (0.5, -1, 8000)


def test_a_real_image_is_warped_on_the_gel_asked_for(tmp_path):
    image = synth.scene("uniform", size=64, faults=True).reference
    tifffile.imwrite(tmp_path / "real.tif", image)
    result = run(f"islands --image {tmp_path}/real.tif --thickness inf", tmp_path)
    assert "--young 5000 --poisson 0.45 --thickness inf" in result.stdout
    assert np.array_equal(tifffile.imread(tmp_path / "reference.tif"), image)


def test_an_earlier_scene_is_replaced_whole(tmp_path):
    assert run("adhesions --size 64", tmp_path).exit_code == 0
    assert run("shear --size 64", tmp_path).stdout.startswith("tfmuq piv ")
    assert not (tmp_path / "mask.tif").exists()


def test_other_images_are_never_overwritten(tmp_path):
    (tmp_path / "reference.tif").write_text("precious")
    assert run("uniform --size 64", tmp_path).exit_code == 2
    assert (tmp_path / "reference.tif").read_text() == "precious"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cell", "the scene must be one of"),
        ("uniform --density -0.1", "density"),
        ("uniform --size big", "size"),
        ("uniform --young 5000", "no substrate"),
        ("islands --poisson 0.7", "Poisson"),
        ("islands --set haze", "haze"),
        ("islands --set colour=3", "no option colour"),
        ("islands --image absent.tif", "absent.tif"),
    ],
)
def test_bad_options_get_one_line(line, cause, tmp_path):
    result = run(line, tmp_path / "out")
    assert result.exit_code == 2
    (message,) = result.stderr.splitlines()
    assert cause in message
    assert not (tmp_path / "out").exists()
