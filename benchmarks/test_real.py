"""Both methods on the first frame of each real pair, on defaults."""

import math
from pathlib import Path

import pytest
import tifffile

import tfmuq

DATA = Path(__file__).parents[2] / "shared" / "data" / "real"
# Reference, deformed, µm a pixel, and Young's modulus in Pa.
PAIRS = {
    "doublet": ("AK", "BK", 0.108, 19660),
    "imagej": ("ref", "def", 0.09, 5000),
    "monolayer": ("Ref", "WithCells", 0.64, 15000),
    "axon": ("ref", "def", 0.769, 100),
}

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs the public test data")


@pytest.mark.parametrize("stage", ["displacement", "traction"])
@pytest.mark.parametrize("method", ["paper", "adaptive"])
@pytest.mark.parametrize("name", PAIRS)
def test_real_pair(benchmark, name, method, stage):
    *files, pixel_size, young = PAIRS[name]
    images = [tifffile.imread(DATA / name / f"{one}.tif", key=0) for one in files]
    gel = tfmuq.Substrate(young=young, poisson=0.5, thickness=math.inf)

    def measure():
        return tfmuq.measure_displacement(*images, pixel_size=pixel_size, method=method)

    displacement = measure()
    work = {
        "displacement": measure,
        "traction": lambda: tfmuq.infer_traction(displacement, gel, method=method),
    }
    benchmark.group = f"real pair {name}"
    assert not benchmark.pedantic(work[stage], rounds=3).failure[0]
