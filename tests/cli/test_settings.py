"""Settings files, as runs write them and as people type them."""

import shutil
from pathlib import Path

import pytest
import xarray as xr

from tests.cli.calling import INVERT, PIV, call, contents

pytestmark = pytest.mark.usefixtures("in_a_copy", "no_figures")
TYPED = "piv ref.tif def.tif --settings lab.toml"


def stored(folder):
    return xr.load_dataset(f"{folder}/displacement.nc")


def test_a_run_repeats_exactly_from_its_settings_after_the_folder_moves(
    in_a_copy, monkeypatch
):
    monkeypatch.chdir(in_a_copy.parent)
    shutil.move(in_a_copy, "moved [1]")
    assert call("run --settings 'moved [1]/out/settings.toml'", "new").exit_code == 0
    assert contents("new")["summary.csv"] == contents("moved [1]/out")["summary.csv"]
    first, second = (
        xr.load_dataset(f"{o}/traction.nc") for o in ("new", "moved [1]/out")
    )
    xr.testing.assert_equal(first, second)


def test_other_images_take_the_options_but_not_the_first_sample_s_inputs():
    first = PIV.replace("def.tif", "series.tif")
    call(f"{first} --ignore mask.tif --frames 2 --no-align --seed 5", "a")
    result = call("piv ref.tif def.tif --settings a/settings.toml --spacing 20", "b")
    assert result.exit_code == 0
    attrs = stored("b").attrs
    assert (attrs["align"], attrs["seed"], attrs["spacing"]) == (0, 5, 20)
    assert "ignore_file" not in attrs
    assert "ignore_file" in stored("a").attrs


def test_a_layer_of_beads_is_recorded_and_repeated():
    said = call(f"{INVERT} --bead-depth 0-1", "a").stdout
    assert "0 to 1 µm below the gel's surface, as given" in said
    assert call("invert --settings a/settings.toml", "b").exit_code == 0
    assert xr.load_dataset("b/traction.nc").attrs["bead_depth"] == "0-1"
    assert contents("a")["summary.csv"] == contents("b")["summary.csv"]
    assert contents("a")["summary.csv"] != contents("out")["summary.csv"]


def test_an_older_file_holds_the_bead_depth_as_a_number():
    text = Path("out/settings.toml").read_text()
    Path("out/settings.toml").write_text(text.replace("\n[", "bead_depth = 0.5\n["))
    assert call("run --settings out/settings.toml", "new").exit_code == 0
    assert xr.load_dataset("new/traction.nc").attrs["bead_depth"] == 0.5


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_a_folder_of_the_first_release_is_carried_on(data, method):
    shutil.copytree(data / "released/format1", "old", copy_function=shutil.copyfile)
    for folder in Path("old"), Path("old", method):
        folder.chmod(0o755)
    again = f"invert old/{method} --settings old/{method}/settings.toml --overwrite"
    assert call(f"{again} --bead-depth 0-1", f"old/{method}").exit_code == 0
    assert xr.load_dataset(f"old/{method}/traction.nc").attrs["bead_depth"] == "0-1"


def test_a_file_as_people_type_it():
    text = "# Lab\r\nPixel-Size = '0.4'\r\nwindow = 32\r\nyoung = 8e3\r\n"
    text += "[inputs]\r\nspacing = 24\r\n"
    Path("lab.toml").write_bytes(text.encode("utf-8-sig"))
    assert call(TYPED, "new").exit_code == 0
    xr.testing.assert_equal(stored("new"), stored("out"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pixelsize = 0.4", "did you mean pixel_size?"),
        ("pixel_size = 0,4", "line 1"),
        ("window = 32.5", "32.5"),
        ("seed = true", "--seed"),
        ("overwrite = true", "overwrite is not an option"),
        ("[gel]\nyoung = 8000", "[gel]"),
        ("pixel_size = 0.4\npixel-size = 0.2", "twice"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, cause):
    Path("lab.toml").write_text(text + "\n")
    result = call(TYPED, "new")
    assert result.exit_code == 2
    assert cause in " ".join(result.stderr.replace("│", "").split())


def test_a_file_that_the_user_wrote_is_never_replaced():
    Path("out/settings.toml").write_text("pixel_size = 0.4")
    assert "was not written by tfmuq" in call(f"{PIV} --overwrite").stderr


def test_inverting_again_takes_the_old_gel_out_of_the_run_s_settings():
    assert call(f"{INVERT} --young 16000 --overwrite").exit_code == 0
    assert b"young" not in contents()["settings.toml"]
    assert b"young = 16000" in contents()["settings-invert.toml"]
    assert call("piv --settings out/settings.toml", "new").exit_code == 0
