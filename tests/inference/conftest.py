import pytest

from tfmuq._runtime import serial_blas


@pytest.fixture(autouse=True)
def _one_blas_thread():
    """The dense oracles are small, and BLAS threads on a busy machine stall them."""
    with serial_blas():
        yield
