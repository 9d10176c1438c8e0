from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", deadline=None, derandomize=True, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public test data beside the checkout, which is optional."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data is not in ../shared/data")
    return folder
