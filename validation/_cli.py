"""The command line that the suite and every study share."""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import typer

from tfmuq._backend import DEVICES, require_device
from tfmuq._runtime import resolve_seed
from tfmuq.cli._console import reporting
from tfmuq.errors import InputError
from validation._gate import Scores, breaches, read_tolerances
from validation._methods import running_on
from validation._output import write_outcome
from validation._pair import add_pair_options, read_pair
from validation._readme import write_readme
from validation._study import STUDIES, Outcome, Run, compute_study

_REPORTS = Path("reports")
_LONGEST = "compare"  # as long as all the others, so it gets a process of its own


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message} (see --help)\n")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show warnings and errors as the `tfmuq` command does."""
    try:
        with reporting():
            yield
    except typer.Exit as stop:
        sys.exit(stop.exit_code)


def say(message: str) -> None:
    print(message, file=sys.stderr)


def run_study(
    name: str,
    compute: Callable[..., Outcome],
    *,
    takes_pair: bool = False,
    takes_mask: bool = False,
    own: Mapping[str, dict[str, Any]] | None = None,
) -> None:
    """Be `python -m validation.NAME`.

    `own` names further keywords of `compute`, each with argparse's description of it.
    """
    parser = _parser(f"validation.{name}", sys.modules[compute.__module__].__doc__)
    for keyword, description in (own or {}).items():
        parser.add_argument(f"--{keyword}", **description)
    if takes_pair:
        add_pair_options(parser, takes_mask)
    options = parser.parse_args()
    with plain_errors():
        run = _run(options)
        compute = partial(compute, **{key: getattr(options, key) for key in own or {}})
        if takes_pair:
            compute = partial(compute, pair=read_pair(options), window=options.window)
        with running_on(run.device):
            _write({name: compute}, run, options.out or _REPORTS)


def run_suite() -> None:
    """Be `python -m validation`."""
    parser = _parser("validation", f"Run every study: {', '.join(STUDIES)}.")
    parser.add_argument(
        "--check",
        action="store_true",
        help="with --quick: fail if a score leaves its stored tolerance, "
        "and keep no files unless --out is given",
    )
    options = parser.parse_args()
    with plain_errors():
        run = _run(options)
        if not options.check:
            _write_all(run, options.out or _REPORTS)
            return
        if not run.quick:
            raise InputError("the tolerances are those of quick runs; add --quick")
        with tempfile.TemporaryDirectory() as scratch:
            scores = _write_all(run, options.out or Path(scratch))
        tolerances = read_tolerances()
        if failures := breaches(scores, tolerances):
            sys.exit("\n  ".join(["The accuracy gate failed:", *failures]))
        say(f"All {len(tolerances)} scores are within their tolerances.")


def _parser(module: str, description: str | None) -> Parser:
    parser = Parser(prog=f"python -m {module}", description=description)
    add = parser.add_argument
    add(
        "--out", type=Path, metavar="DIR", help="the folder to write (default: reports)"
    )
    add("--quick", action="store_true", help="smaller images and fewer of them")
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--device", choices=DEVICES, default="cpu", help="(default: cpu)")
    return parser


def _run(options: argparse.Namespace) -> Run:
    require_device(options.device)
    seed = resolve_seed(options.seed)
    return Run(quick=options.quick, seed=seed, device=options.device)


def _write_all(run: Run, folder: Path) -> Scores:
    studies: dict[str, Callable[[Run], Outcome]]
    studies = {name: partial(compute_study, name) for name in STUDIES}
    if _LONGEST not in studies:
        return _write(studies, run, folder)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pending = pool.apply_async(studies.pop(_LONGEST), [run])
        return _write(studies | {_LONGEST: lambda _: pending.get()}, run, folder)


def _write(
    studies: Mapping[str, Callable[[Run], Outcome]],
    run: Run,
    folder: Path,
) -> Scores:
    # Find out that the folder is unusable before minutes of work, not after.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"cannot write to {folder} ({error.strerror}); choose another --out"
        ) from None
    scores = {}
    for name, compute in studies.items():
        say(f"Running {name}...")
        start = time.perf_counter()
        outcome = compute(run)
        write_outcome(name, outcome, run, folder)
        write_readme(folder)
        scores[name] = outcome.scores()
        held = [claim.holds for claim in outcome.claims()]
        seconds = time.perf_counter() - start
        say(f"  {sum(held)} of {len(held)} claims hold ({seconds:.0f} s)")
    say(f"Wrote {folder}")
    return scores
