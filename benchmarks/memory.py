"""This process's peak memory."""

from pathlib import Path

import pytest

_STATUS = Path("/proc/self/status")

needs_proc = pytest.mark.skipif(not _STATUS.exists(), reason="reads memory from /proc")


def peak_bytes():
    # getrusage would report the parent's peak, which survives exec.
    return 1024 * int(_STATUS.read_text().split("VmHWM:")[1].split()[0])
