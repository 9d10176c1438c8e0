"""From a spreadsheet to each row's options, or to all of its problems at once."""

import math
from pathlib import Path

import pytest

from tests.batch.batching import HEADER, OPTIONS, ROWS, batch, write_manifest
from tests.cli.calling import GEL, call
from tfmuq.cli._batch._names import fault_of_label, fault_of_name
from tfmuq.cli._batch._result import RowResult
from tfmuq.cli._settings import KEYS


@pytest.fixture(autouse=True)
def asked(monkeypatch):
    """The options of each row that reaches a worker."""
    found = {}

    def run(requests, workers):
        for name, request in requests.items():
            found[name] = request.settings()
            yield name, RowResult(cause="not run")

    monkeypatch.setattr("tfmuq.cli._batch._api.run_locally", run)
    return found


def test_a_cell_beats_the_command_line_which_beats_the_settings(asked):
    Path("lab.toml").write_text("seed = 4\nwindow = 64\n[inputs]\nmask = 'gone.tif'")
    write_manifest(
        "a,r0.tif,d0.tif,,,",
        "b,r1.tif,d1.tif,5000,auto,0",
        header="name,reference,deformed,young,window,seed",
    )
    batch("--settings lab.toml --frames 0")
    keys = "young", "window", "seed", "frames", "mask"
    assert [asked["a"].get(key) for key in keys] == [8000, "32", 4, "0", None]
    assert [asked["b"].get(key) for key in keys] == [5000, None, 0, "0", None]


def test_a_bead_depth_is_a_number_or_a_layer_with_either_decimal_mark(asked):
    Path("cells.csv").write_text(
        "name;reference;deformed;bead depth;smoothing\n"
        "a;r0.tif;d0.tif;0,5;\nb;r1.tif;d1.tif;0-1.5;\nc;r0.tif;d1.tif;1-0;\n"
        "d;r1.tif;d0.tif;;2,5\n"
    )
    said = " ".join(batch().stderr.split())
    assert [row.get("bead_depth") for row in asked.values()] == ["0.5", "0-1.5", None]
    assert "line 4: the bead depth" in said
    assert asked["d"]["smoothing"] == 2.5
    assert "2.5 µm of smoothing and row a the adaptive method; they do not" in said


def test_a_european_spreadsheet_in_another_folder(asked):
    Path("lists").mkdir()
    Path("lists/m.csv").write_text(
        "Experiment 12;;;;;;;;;\r\n"
        "Name;Reference;Deformed;Pixel size;Young;Thickness;"
        "Window;Seed;Align;Method\r\n"
        ";;;;;;;;;\r\n"
        " 007 ;..\\r0.tif;../d[0].tif;0,4;1,20E+04;Inf;32,0;3,00;FALSE;Paper\r\n",
        "utf-8-sig",
        newline="",
    )
    call("batch lists/m.csv --poisson 0.5 --mask mask.tif", "new")
    options = asked["007"]
    assert Path(options.pop("reference")).samefile("r0.tif")
    assert options.pop("deformed") == str(Path.cwd() / "lists/../d[0].tif")
    assert options == {
        "mask": str(Path.cwd() / "mask.tif"), "pixel_size": 0.4, "young": 12000,
        "poisson": 0.5, "thickness": math.inf, "window": "32", "seed": 3,
        "align": False, "method": "paper",
    }  # fmt: skip


def test_bad_rows_are_listed_first_and_the_others_run(asked):
    write_manifest(
        "a,r0.tif,gone.tif,12 kPa,1.5,",
        "b,r1.tif,d1.tif,12,,",
        "c,,d2.tif,,,fast",
        "d,r0.tif,d0.tif,50,,",
        "e,r0.tif,d0.tif,50,,",
        header="name,reference,deformed,young,seed,method",
    )
    result = batch()
    assert (result.exit_code, list(asked)) == (3, ["d", "e"])
    for start in (
        f"line 2: deformed: {Path.cwd() / 'gone.tif'} does not exist",
        "line 2: young: '12 kPa' is not a number",
        "line 2: seed: ",
        "line 3: --young 12 is not plausible",
        "line 4: reference: the cell is empty",
        "line 4: method: ",
        "lines 5, 6: --young 50 is unusual",
        "line 6: the same analysis as line 5",
    ):
        assert result.stderr.index(start) < result.stderr.index("not run")
    assert "gone.tif does not exist" in Path("out/status.csv").read_text("utf-8")


def test_an_unusable_manifest_lists_everything_and_starts_nothing(asked):
    write_manifest(
        "Zoë,r0.tif,d0.tif,Control,,",
        "ZOË,r0.tif,gone.tif,control,,",
        "../x,r0.tif,d0.tif,drug,,",
        header="name,reference,deformed,condition,Windwo,Unit",
    )
    result = call("batch cells.csv --young 8000 --poisson 0.5 --control dmso", "new")
    assert (result.exit_code, asked, Path("new").exists()) == (1, {}, False)
    for part in (
        "'Windwo' looks like the option window",
        "'Unit' is also a column of the results",
        "thickness is not set",
        "would share a folder with 'Zoë' on line 2",
        "line 3: condition 'control' may be 'Control'",
        "line 3: deformed:",
        "line 4: '../x' cannot name a folder",
        "--control 'dmso' is no row's condition",
    ):
        assert part in result.stderr


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ("", [], "no rows"),
        ("--by drug", [ROWS["a"]], "no label is named drug"),
        ("--workers 2 --scheduler x", [ROWS["a"]], "leave out --workers"),
    ],
)
def test_a_batch_that_makes_no_sense_is_refused(options, rows, message):
    write_manifest(*rows, header=HEADER)
    result = batch(options)
    assert result.exit_code == 1
    assert message in result.stderr


def test_an_accent_is_one_condition_however_it_is_encoded():
    write_manifest("a,r0.tif,d0.tif,caf\xe9,", "b,r1.tif,d1.tif,cafe\u0301,")
    batch("--control cafe\u0301")
    assert Path("out/status.csv").read_text("utf-8").count("caf\xe9") == 2


def test_the_manifest_is_never_written_over():
    result = batch("--overwrite", out=".")
    assert "would write over cells.csv" in result.stderr
    assert Path("cells.csv").read_text().startswith(HEADER)


def test_names_must_suit_every_system():
    unsafe = ["", ".", "..", ".x", "x.", "a/b", "a\\b", "C:", "a\nb", "nul", "COM1.tif"]
    unsafe += ["Summary.CSV", "report.html", "é" * 61]
    assert [name for name in unsafe if not fault_of_name(name)] == []
    safe = ["007", "1.5 µM #2", "細胞", "=1+1", "control", "con1", "summary", "[a] & b"]
    assert [name for name in safe if fault_of_name(name)] == []


@pytest.mark.parametrize(
    ("column", "meant"),
    {
        "yuong": "young", "young_s_modulus": "young", "stiffness_kpa": "young",
        "e_pa": "young", "young_sd": "young_std", "pixelsize": "pixel_size",
        "pixel_size_µm": "pixel_size", "um_per_px": "pixel_size", "maks": "mask",
        "mask_file": "mask", "masks": "mask", "gel_thikness": "thickness",
        "poisson_ratio": "poisson", "window_size": "window", "chanel": "channel",
    }.items(),
)  # fmt: skip
def test_a_near_miss_of_an_option_is_questioned(column, meant):
    assert f"the option {meant}," in fault_of_label(column, KEYS, [])
    assert not fault_of_label(column, KEYS, [meant])
    assert not fault_of_label(f"label_{column}", KEYS, [])


def test_usual_labels_pass():
    labels = """condition replicate gel sample sample_id slide passage date day
        plate treatment drug dose concentration_µm cell cell_line cell_type genotype
        notes comment experiment batch group time timepoint donor coating operator id
        well dish pattern sex age patient mouse fov series substrate clone"""
    assert [c for c in labels.split() if fault_of_label(c, KEYS, [])] == []


def test_another_manifest_does_not_replace_the_results_unasked():
    write_manifest(ROWS["a"])
    batch()
    write_manifest(ROWS["a"], path="day2.csv")
    command = f"batch day2.csv {OPTIONS}"
    assert "holds the results of" in call(command).stderr
    assert call(f"{command} --overwrite").exit_code == 3


def test_rows_are_measured_alike_or_flagged(asked):
    rows = [
        f"{ROWS[name]},{method}"
        for name, method in zip("abc", ("paper", "paper", ""), strict=True)
    ]
    write_manifest(*rows, header=f"{HEADER},method")
    result = call(f"batch cells.csv --pixel-size 0.4 {GEL}")
    assert [options.get("window") for options in asked.values()] == ["32", "32", None]
    assert (
        "line 4: It uses the adaptive method and row a the paper method"
        in result.stderr
    )
    assert Path("out/status.csv").read_text("utf-8").count("do not compare") == 1
