"""An output folder whose files always come from one analysis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

from tfmuq.errors import InputError
from tfmuq.io._files import flush_to_disk, staging

Writer = Callable[[Path], None]


@dataclass(frozen=True)
class ResultFolder:
    """The part of a folder that one command replaces, as a whole or not at all.

    Attributes
    ----------
    replaces : tuple of str
        Files that the new results make obsolete, each before those derived from it.
    protected : tuple of str
        Those among them that must not exist yet.
    """

    path: Path
    replaces: tuple[str, ...]
    protected: tuple[str, ...]

    def check(self) -> None:
        """Raise if results could not be published here. Leaves no trace."""
        for name in self.replaces:
            if (self.path / name).is_dir():
                raise InputError(f"{self.path / name} is a folder; move it away")
        if taken := [name for name in self.protected if (self.path / name).exists()]:
            raise InputError(
                f"{self.path} already holds {', '.join(taken)}; choose another "
                "folder, or add --overwrite to replace the earlier results"
            )
        try:
            nearest = next(p for p in (self.path, *self.path.parents) if p.exists())
            TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise InputError(
                f"cannot write results to {self.path}: {error.strerror}"
            ) from error

    def publish(self, writers: Mapping[str, Writer]) -> list[Path]:
        """Let each writer make its file, then swap them all in.

        Returns the obsolete files that were removed without a successor.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with staging(self.path) as drafts:
            for name, write in writers.items():
                write(drafts / name)
                flush_to_disk(drafts / name)
            self.check()  # another run may have finished here in the meantime
            old = [name for name in self.replaces if (self.path / name).exists()]
            new = [name for name in self.replaces if name in writers]
            self._swap(old, new, drafts)
        return [self.path / name for name in old if name not in new]

    def _swap(self, old: list[str], new: list[str], drafts: Path) -> None:
        # All old files leave before a new one arrives, so that even a killed process
        # leaves no mixture. They are deleted only once their successors are in place.
        earlier = Path(mkdtemp(prefix="earlier-results-", dir=self.path))
        moves = [(self.path / name, earlier / name) for name in reversed(old)]
        moves += [(drafts / name, self.path / name) for name in new]
        try:
            for source, target in moves:
                source.rename(target)
        except BaseException:
            for source, target in reversed(moves):
                if not source.exists():
                    target.rename(source)
            earlier.rmdir()
            raise
        earlier.rename(drafts / earlier.name)
