import pytest
import tifffile

REAL_PAIRS = {
    "doublet": ("AK", "BK"),
    "imagej": ("ref", "def"),
    "monolayer": ("Ref", "WithCells"),
    "axon": ("ref", "def"),
}


@pytest.fixture(params=REAL_PAIRS)
def real_pair(request, data):
    folder = data / "real" / request.param
    return [
        tifffile.imread(folder / f"{name}.tif", key=0)
        for name in REAL_PAIRS[request.param]
    ]
