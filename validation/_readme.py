"""Make a folder's README.md from the records that the studies left there."""

import json
import warnings
from pathlib import Path
from typing import Any

from tfmuq.errors import TfmWarning
from validation._study import STUDIES

_MARK = "<!-- Written by python -m validation. Changes will be lost. -->"
_INTRODUCTION = """\
# Validation report

"The paper" is Kandasamy et al., PLoS Comput Biol 21(6): e1013079, 2025. Its claims are
taken from its text and Table 1. Each verdict is computed from our number by the test
beside it. Where the paper leaves a setting open we state our choice, and no scene is
fitted to a published number.
"""


def write_readme(folder: Path) -> None:
    path = folder / "README.md"
    if path.exists() and not path.read_bytes().startswith(_MARK.encode()):
        warnings.warn(
            f"{path} is not a validation report, so it was left as it is; "
            "choose another --out to get one",
            TfmWarning,
            stacklevel=2,
        )
        return
    records = {
        name: json.loads(record.read_text(encoding="utf-8"))
        for name in STUDIES
        if (record := folder / f"{name}.json").exists()
    }
    tally = [
        [
            f"[`{name}`](#{name})",
            record["title"],
            f"{sum(c['holds'] for c in record['claims'])} of {len(record['claims'])}",
        ]
        for name, record in records.items()
    ]
    parts = [
        _MARK + "\n",
        _INTRODUCTION,
        _table([["Study", "Subject", "Claims that hold"], *tally]),
        *(_section(name, record) for name, record in records.items()),
    ]
    path.write_text("\n".join(parts), encoding="utf-8")


def _section(name: str, record: dict[str, Any]) -> str:
    size = (
        "**Quick run**, far below the paper's size" if record["quick"] else "Full size"
    )
    files = [f"{stem}.pdf" for stem in record["figures"]]
    files += [f"{stem}.csv" for stem in record["tables"]]
    heads = (
        ["The paper's claim", "Test", "Our number", "Reproduced?"]
        if record["from_paper"]
        else ["What should hold", "Test", "Our number", "Holds?"]
    )
    rows = [
        [claim["statement"], claim["test"], claim["found"], _verdict(claim)]
        for claim in record["claims"]
    ]
    parts = [
        f"## {name}\n",
        f"**{record['title']}.** {size}, seed {record['seed']}. {record['setting']}\n",
        *(f"![{stem}]({stem}.png)\n" for stem in record["figures"]),
        *([_table(record["digest"])] if record["digest"] else []),
        _table([heads, *rows]),
        "Files: " + ", ".join(f"[{file}]({file})" for file in files) + "\n",
    ]
    return "\n".join(parts)


def _verdict(claim: dict[str, Any]) -> str:
    if claim["holds"]:
        return "Yes"
    return f"**No.** {claim['why_not'] or 'The cause has not been established.'}"


def _table(rows: list[list[str]]) -> str:
    head, *body = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    lines = [head, ["---"] * len(head), *body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
