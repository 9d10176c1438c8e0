import json
import runpy
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.figure import Figure

import synth
import tfmuq
from validation import _cli, _gate, thickness
from validation._study import STUDIES, Claim, Outcome, Run

CALIBRATION = ["--pixel-size", 0.325, "--young", 5e3, "--poisson", 0.45]


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run `python -m MODULE` in an empty folder; return its status and messages."""
    monkeypatch.chdir(tmp_path)

    def run(module, *words):
        monkeypatch.setattr(sys, "argv", [module, *map(str, words)])
        if module.removeprefix("validation.") in STUDIES:
            monkeypatch.delitem(sys.modules, module, raising=False)
        try:
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        except SystemExit as stop:
            if isinstance(stop.code, str):
                return 1, stop.code
            return stop.code, capsys.readouterr().err
        return 0, capsys.readouterr().err

    return run


@dataclass
class Answer(Outcome):
    value: float
    title = "An answer"

    def setting(self):
        return "Made up."

    def figures(self):
        return {"answer": Figure(figsize=(1, 1))}

    def tables(self):
        return {"answer": pd.DataFrame({"value": [self.value]})}

    def claims(self):
        texts = {"statement": "|v| is small", "test": "v < 2", "why_not": "Too big."}
        return [Claim(**texts, found=str(self.value), holds=self.value < 2)]

    def scores(self):
        return {"value": self.value}


@pytest.fixture
def small_suite(monkeypatch):
    """Make the suite one study, whose only number is the seed."""
    tolerances = _gate.tolerances_from([{"fig5": {"value": v}} for v in (0.9, 1, 1.1)])
    monkeypatch.setattr(_cli, "STUDIES", ("fig5",))
    monkeypatch.setattr(_cli, "compute_study", lambda name, run: Answer(run.seed))
    monkeypatch.setattr(_cli, "read_tolerances", lambda: tolerances)


@pytest.mark.usefixtures("small_suite")
@pytest.mark.parametrize(("seed", "verdict"), [(1, "Yes"), (3, "**No.** Too big.")])
def test_the_verdict_follows_the_number(command, tmp_path, seed, verdict):
    assert command("validation", "--seed", seed)[0] == 0

    report = (tmp_path / "reports/README.md").read_text(encoding="utf-8")
    assert rf"| \|v\| is small | v < 2 | {seed} | {verdict} |" in report


@pytest.mark.usefixtures("small_suite")
def test_someone_elses_readme_is_kept(command, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    status, said = command("validation", "--out", ".")

    assert status == 0
    assert "left as it is" in said
    assert (tmp_path / "README.md").read_text() == "mine"


@pytest.mark.usefixtures("small_suite")
def test_the_gate_fails_outside_its_tolerance_and_leaves_no_files(command, tmp_path):
    assert command("validation", "--quick", "--check", "--seed", 1)[0] == 0
    status, said = command("validation", "--quick", "--check", "--seed", 2)

    assert status == 1
    assert "fig5: value is 2, outside 0.4 to 1.6" in said
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("scores", "complaint"),
    [
        ({"a": float("nan")}, "a is nan"),
        ({"b": 1}, "a is nan"),
        ({"a": 1, "b": 1}, "b has no tolerance"),
    ],
)
def test_no_score_slips_past_the_gate(scores, complaint):
    tolerances = _gate.tolerances_from([{"s": {"a": v}} for v in (0.9, 1.1)])
    assert complaint in _gate.breaches({"s": scores}, tolerances)[0]


@pytest.mark.parametrize(
    ("score", "today", "passing", "failing"),
    [
        ("68% coverage", 0.87, [0.68, 0.87], [0.55, 0.99]),
        ("95% coverage", 0.60, [0.60, 0.95], [0.45]),
        ("95% calibration", 0.60, [0.92, 0.95], [0.60, 0.995]),
        ("68% calibration", 0.90, [0.68], [0.5, 0.90]),
    ],
)
def test_true_error_bars_always_pass_the_gate(score, today, passing, failing):
    runs = [{"s": {score: today + step}} for step in (-0.01, 0, 0.01)]
    tolerances = _gate.tolerances_from(runs)
    for value in passing + failing:
        breaches = _gate.breaches({"s": {score: value}}, tolerances)
        assert bool(breaches) == (value in failing)


def test_the_stored_tolerances_catch_a_gel_taken_as_thick(monkeypatch):
    real = tfmuq.Substrate.compliances

    def half_space(gel, k):
        thick = tfmuq.Substrate(young=gel.young, poisson=gel.poisson, thickness=1e9)
        return real(thick, k)

    monkeypatch.setattr(tfmuq.Substrate, "compliances", half_space)
    monkeypatch.setattr(thickness, "METHODS", ("paper",))
    scores = thickness.compute(Run(quick=True)).scores()
    stored = _gate.read_tolerances().loc[[("thickness", name) for name in scores]]

    complaints = "\n".join(_gate.breaches({"thickness": scores}, stored))
    assert "kh 0.3 across" in complaints
    assert "kh 3 across" not in complaints


def test_a_study_writes_its_files_and_repeats_itself(command, tmp_path):
    for folder in "one", "two":
        assert command("validation.fig6", "--quick", "--out", folder)[0] == 0

    files = sorted((tmp_path / "one").iterdir())
    assert [f.suffix for f in files] == [".md", ".csv", ".json", ".pdf", ".png"]
    assert all(
        f.read_bytes() == (tmp_path / "two" / f.name).read_bytes() for f in files
    )
    assert "Quick run" in files[0].read_text(encoding="utf-8")


@pytest.mark.parametrize("study", ["fig8", "fig9"])
def test_own_images_are_analysed_with_their_calibration(command, tmp_path, study):
    synth.save(synth.scene("adhesions", size=(192, 256), n_frames=2), tmp_path / "in")
    images = "in/reference.tif", "in/deformed.tif"
    options = "--thickness", "inf", "--frame", 1, "--window", 64, "--quick"
    assert command(f"validation.{study}", *images, *CALIBRATION, *options)[0] == 0

    record = json.loads((tmp_path / f"reports/{study}.json").read_bytes())
    assert "frame 1 of deformed.tif" in record["setting"]
    assert "synthetic" not in record["setting"]
    maps = pd.read_csv(tmp_path / f"reports/{record['tables'][-1]}.csv")
    assert maps["x_um"].mean() == pytest.approx(127.5 * 0.325, rel=1e-3)


def test_a_mask_in_the_wrong_place_shows_traction_outside_it(
    command, tmp_path, monkeypatch
):
    monkeypatch.setattr("validation.real._compute.plant", lambda *_: None)  # slow
    scene = synth.scene("adhesions", size=256)
    synth.save(scene, tmp_path / "in")
    corner = np.zeros((256, 256), np.uint8)
    tifffile.imwrite("empty.tif", corner)
    tifffile.imwrite("small.tif", corner[:99])
    corner[:20, :20] = 1
    tifffile.imwrite("corner.tif", corner)
    words = "in/reference.tif", "in/deformed.tif", *CALIBRATION, "--thickness", 100

    def outside(mask):
        assert command("validation.real", *words, "--mask", mask)[0] == 0
        table = pd.read_csv(tmp_path / "reports/real.csv", index_col="name")
        return table.loc["outside_significant", "value"]

    assert outside("in/mask.tif") < 0.05 < outside("corner.tif")
    for mask, complaint in ("empty.tif", "above zero"), ("small.tif", "images' size"):
        assert complaint in command("validation.real", *words, "--mask", mask)[1]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["validation.fig5", "--seed", -1], "seed"),
        (["validation.supplement", "--seed", "x"], "--seed"),
        (["validation.table1", "--fast"], "--fast"),
        (["validation.coverage", "--out", "/dev/null/x"], "another --out"),
        (["validation", "--check"], "add --quick"),
        (["validation.calibrate", "fig1"], "one of fig5"),
        (["validation.fig8", "--window", 8], "--window"),
        (["validation.fig8", "a.tif"], "two images"),
        (["validation.fig8", "--young", 5e3], "your own images"),
        (["validation.real", "--mask", "a.tif"], "your own images"),
        (["validation.real", "--quick", "--bare", 0, 0, 999, 9], "256 × 256 px"),
        (["validation.real", "--smoothing", 0], "positive"),
        (["validation.real", "--public", "elsewhere"], "one of doublet"),
        (["validation.cells", "--only", "nothing"], "reference"),
        (["validation.fig9", "a.tif", "b.tif", *CALIBRATION], "need --thickness"),
        (
            ["validation.fig9", "a.tif", "b.tif", *CALIBRATION, "--thickness", 9],
            "a.tif",
        ),
    ],
)
def test_a_bad_option_gets_one_line(command, words, complaint):
    status, said = command(*words)

    assert status != 0
    assert said.splitlines()[-1].startswith("Error: ")
    assert complaint in said.splitlines()[-1]
    assert "Traceback" not in said


def test_a_refused_window_spares_the_others(command, monkeypatch, tmp_path):
    real = tfmuq.measure_displacement

    def fussy(*images, window, **options):
        if window == 8:
            raise tfmuq.InputError("the beads do not match")
        return real(*images, window=window, **options)

    monkeypatch.setattr(tfmuq, "measure_displacement", fussy)
    synth.save(synth.scene("adhesions", size=96), tmp_path / "in")
    images = "in/reference.tif", "in/deformed.tif"
    options = "--thickness", 100, "--window", 32, "--quick"
    assert command("validation.fig8", *images, *CALIBRATION, *options)[0] == 0

    report = (tmp_path / "reports/README.md").read_text(encoding="utf-8")
    assert "Subtracted, 8 px failed: the beads do not match" in report
    summary = pd.read_csv(tmp_path / "reports/fig8.csv")
    assert summary["snr"].notna().tolist() == [True, True, True, False]
