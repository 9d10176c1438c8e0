"""What every reader and writer does with a file, whatever its format."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from tfmuq.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def reading(path: Path, expected: str) -> Iterator[None]:
    """Turn any failure to read `path` as `expected` into an error that names it."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}; give the path of {expected}")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # decoders raise almost anything on a damaged file
        raise InputError(f"{path} cannot be read as {expected}: {error}") from error


def provenance(role: str, path: PathLike) -> dict[str, str]:
    """Return the settings `ROLE_file` and `ROLE_sha256` that identify an input."""
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    name = os.fsencode(path).decode(errors="replace")  # netCDF holds only UTF-8
    return {f"{role}_file": name, f"{role}_sha256": digest}


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Lend a scratch folder inside `folder`, from which a rename is atomic."""
    scratch = Path(mkdtemp(prefix=".tfmuq-", dir=folder))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def flush_to_disk(path: Path) -> None:
    """Make sure that a power cut after a rename cannot leave the file empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
