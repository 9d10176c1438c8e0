import numpy as np
import pytest

import synth
from validation import _metrics as metrics
from validation._study import Run
from validation.compare import _compute, _peer


def test_openpivs_vectors_come_back_in_our_axes():
    pytest.importorskip("openpiv")
    scene = synth.from_displacement(
        lambda x, y: (0.3 + 0.01 * y, 0.015 * y - 0.005 * x), pixel_size=0.5, size=256
    )
    found = _peer.openpiv_vectors(scene, 32, "second image")
    error = metrics.motion(found) - scene.displacement(found.x, found.y[:, None])

    assert metrics.rms(error[:, 1:-1, 1:-1]) < 0.1 * scene.pixel_size


def test_each_peak_is_held_to_its_own_truth():
    truth = np.array([[0, 8, 10, 0, 0, 6, 0, 4]], float)
    found = np.array([[50, 9, 7, 0, 0, 3, 0, 0]], float)

    assert _compute.peak_ratios(found, truth).tolist() == [0.9, 0.5]


def test_the_report_says_when_openpiv_is_left_out(monkeypatch):
    monkeypatch.setattr(_peer, "has_openpiv", lambda: False)
    monkeypatch.setattr(_compute, "CAMERAS", {"faults": True})
    outcome = _compute.compute(Run(quick=True))

    assert "OpenPIV is not installed" in outcome.setting()
    assert not any("OpenPIV" in claim.statement for claim in outcome.claims())
    titles = [ax.get_title() for ax in outcome.figures()["compare_maps"].axes]
    assert titles[:3] == ["islands: truth", "islands: paper", "islands: adaptive"]
    verdicts = {claim.statement: claim.holds for claim in outcome.claims()}
    assert verdicts["`adaptive` has less error than paper (faults)"]
