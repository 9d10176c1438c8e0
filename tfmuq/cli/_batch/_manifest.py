"""Reading a manifest, and finding all that is wrong with it before any work."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args, get_type_hints
from unicodedata import normalize

import typer
from pandas import DataFrame

from tfmuq import io
from tfmuq.cli._batch._names import fault_of_label, fault_of_name, folded
from tfmuq.cli._commands import app, run
from tfmuq.cli._groups import grouped
from tfmuq.cli._options import PATHS, Batch, Output, Request
from tfmuq.cli._settings import KEYS, beside
from tfmuq.cli._steps import check_calibration, noting
from tfmuq.errors import InputError

_LINES_SHOWN = 12
_LISTS = "frames", "reference_frames"
Remark = tuple[int, str]
"""A line of the manifest, and what there is to say about it."""
_PAPER_WINDOW = "32"  # the best fixed one in the study of advice


@dataclass(frozen=True, kw_only=True)
class Row:
    """`request` is None if the row has `faults`. Its paths are absolute."""

    line: int
    name: str
    labels: dict[str, str]
    request: Request | None = None
    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """`by` is the label that names each row's condition, if any does."""

    path: Path
    rows: list[Row]
    by: str | None
    control: str | None

    def faults(self) -> list[str]:
        return _by_line((row.line, text) for row in self.rows for text in row.faults)

    def unlike_the_first(self, row: Row) -> list[str]:
        """Say so if a row's readouts are biased otherwise than the first row's."""
        first = next((one for one in self.rows if one.request), row)
        own, usual = _how_measured(row), _how_measured(first)
        remark = f"It uses {own} and row {first.name} {usual}; they do not compare."
        return [remark] * (row.request is not None and own != usual)

    def doubts(self) -> list[str]:
        remarks = [(row.line, text) for row in self.rows for text in row.doubts]
        first: dict[str, int] = {}
        for row in self.rows:
            remarks += [(row.line, text) for text in self.unlike_the_first(row)]
            if self.by and not row.labels[self.by]:
                remarks.append((row.line, f"{self.by} is empty"))
            if row.request is not None:
                line = first.setdefault(repr(row.request.settings()), row.line)
                if line != row.line:
                    twice = (
                        f"the same analysis as line {line}, so its cells count twice"
                    )
                    remarks.append((row.line, twice))
        return _by_line(remarks)


def read_manifest(
    options: Batch, output: Output, defaults: Mapping[str, Any]
) -> Manifest:
    """Raise one error that lists every problem, if the manifest cannot be used at all.

    `defaults` are the options of `run` for an empty cell; None where there is none.
    """
    path = options.manifest
    table = io.read_spreadsheet(path, required=("name", "reference", "deformed"))
    if table.empty:
        raise InputError(f"{path} has no rows below its header")
    reader = _RowReader(path.absolute().parent, table, output, defaults)
    rows = [reader.row(*entry) for entry in table.to_dict("index").items()]  # type: ignore[arg-type]
    by = io.column_name(options.by or "condition")
    manifest = Manifest(
        path=path,
        rows=rows,
        by=by if by in reader.labels else None,
        control=options.control and normalize("NFC", options.control),
    )
    problems = [
        *reader.column_faults(),
        *_by_line(_name_faults(rows)),
        *_comparison_faults(manifest, options, reader.labels),
    ]
    if problems:
        listed = "".join(f"\n  {text}" for text in problems + manifest.faults())
        raise InputError(f"{path} cannot be used, and nothing was analysed:{listed}")
    return manifest


class _RowReader:
    """Turns cells into options through the parameters of `tfmuq run` itself."""

    def __init__(
        self,
        folder: Path,
        table: DataFrame,
        output: Output,
        defaults: Mapping[str, Any],
    ) -> None:
        command = typer.main.get_command(app).commands["run"]  # type: ignore[attr-defined]
        self._context = typer.Context(command)
        self._parameters = {p.name: p for p in command.params if p.name in KEYS}
        self._types = get_type_hints(run)
        self._folder, self._table, self._output = folder, table, output
        self._defaults = dict.fromkeys(self._parameters) | {
            key: beside(Path.cwd(), value) if value and key in PATHS else value
            for key, value in defaults.items()
        }
        self._required = [key for key, p in self._parameters.items() if p.required]
        self.labels = [c for c in table if c != "name" and c not in self._parameters]

    def column_faults(self) -> Iterator[str]:
        columns, spelling = list(self._table), self._table.attrs["spelling"]
        for label in self.labels:
            if fault := fault_of_label(label, self._parameters, columns):
                yield f"the column {spelling[label]!r} {fault}"
        for key in self._required:
            if key not in columns and self._defaults[key] is None:
                yield f"{key} is not set; add that column, or give --{key}"

    def row(self, line: int, cells: Mapping[str, str]) -> Row:
        labels = {label: normalize("NFC", cells[label]) for label in self.labels}
        row = Row(line=line, name=cells["name"], labels=labels)
        values = dict(self._defaults)
        for key in self._parameters:
            try:
                if text := cells.get(key):
                    values[key] = self._value(key, text)
                elif key in cells and key in self._required and values[key] is None:
                    raise InputError("the cell is empty")
                if key in PATHS and values[key]:
                    _require_files(values[key])
            except (InputError, typer.BadParameter, OSError) as error:
                row.faults.append(f"{key}: {getattr(error, 'message', error)}")
        if any(values[key] is None for key in self._required):
            return row
        if values["method"] == "paper" and values["window"] is None:
            # Its readouts depend on the window, which would follow the condition.
            values["window"] = _PAPER_WINDOW
        values |= vars(self._output) | {"out": self._output.out.absolute() / row.name}
        request = Request(**grouped(run, values))
        try:
            with noting(row.doubts):
                check_calibration(request)
        except InputError as error:
            row.faults.append(str(error))
        return row if row.faults else replace(row, request=request)

    def _value(self, key: str, text: str) -> Any:
        if key in PATHS:
            return beside(self._folder, text)
        kind = next(iter(get_args(self._types[key])), self._types[key])
        if key == "bead_depth":  # text for the sake of a range, but made of numbers
            text = text.replace(",", ".")
        elif kind is str:
            # A column of whole numbers with a gap is often saved as 32.0.
            if whole := re.fullmatch(r"(\d+)([.,])00?", text):
                text = text if key in _LISTS and whole[2] == "," else whole[1]
        elif kind not in (int, float):
            text = text.lower()
        elif not text.isdecimal():
            number = io.parse_number(text, decimal=self._table.attrs["decimal"])
            text = repr(number).removesuffix(".0")
        return self._parameters[key].process_value(self._context, text)


def _how_measured(row: Row) -> str:
    options = row.request.settings() if row.request else {}
    method = "the adaptive method"
    if options.get("method") == "paper":
        method = f"the paper method in {options['window']} px windows"
    smoothing = options.get("smoothing")
    return f"{method} with {smoothing:g} µm of smoothing" if smoothing else method


def _require_files(source: str) -> None:
    if not (Path(source).exists() or any(glob.iglob(source, recursive=True))):  # noqa: PTH207
        raise InputError(f"{source} does not exist")


def _name_faults(rows: list[Row]) -> Iterator[Remark]:
    seen: dict[str, Row] = {}
    for row in rows:
        first = seen.setdefault(folded(row.name), row)
        if fault := fault_of_name(row.name):
            yield row.line, fault
        elif first is not row:
            taken = f"would share a folder with {first.name!r} on line {first.line}"
            yield row.line, f"the name {row.name!r} {taken}; rename one"


def _comparison_faults(
    manifest: Manifest, options: Batch, labels: list[str]
) -> Iterator[str]:
    if (by := manifest.by) is None:
        if options.by or options.control:
            yield (
                f"no label is named {options.by or 'condition'}; give --by one of the "
                f"columns that are not options ({', '.join(labels) or 'none'})"
            )
        return
    seen: dict[str, str] = {}
    remarks = []
    for row in manifest.rows:
        name = row.labels[by]
        look = "".join(normalize("NFKC", name).casefold().split()).rstrip(".")
        if (first := seen.setdefault(look, name)) != name:
            alike = f"{by} {name!r} may be {first!r}, typed another way"
            remarks.append((row.line, f"{alike}; spell them alike, or further apart"))
    yield from _by_line(remarks)
    if manifest.control is not None and manifest.control not in seen.values():
        known = ", ".join(map(repr, seen.values()))
        yield f"--control {options.control!r} is no row's {by}; choose from {known}"


def _by_line(remarks: Iterable[Remark]) -> list[str]:
    """Say each thing once, after the lines that it is true of."""
    lines = defaultdict(list)
    for line, text in remarks:
        lines[text].append(str(line))
    return [
        f"line{'s' * (len(numbers) > 1)} {', '.join(numbers[:_LINES_SHOWN])}"
        + f" and {len(numbers) - _LINES_SHOWN} more" * (len(numbers) > _LINES_SHOWN)
        + f": {text}"
        for text, numbers in lines.items()
    ]
