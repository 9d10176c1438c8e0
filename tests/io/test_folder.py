from pathlib import Path

import pytest

from tfmuq import InputError
from tfmuq.io import ResultFolder

NAMES = ("a.nc", "b.nc", "c.png")
EARLIER = dict.fromkeys([*NAMES, "notes.txt"], "old")


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def write(path):
    path.write_text("new")


@pytest.fixture
def folder(tmp_path):
    for name, text in EARLIER.items():
        (tmp_path / name).write_text(text)
    return ResultFolder(tmp_path, replaces=NAMES, protected=())


def test_obsolete_results_go_and_other_files_stay(folder):
    removed = folder.publish({"a.nc": write, "c.png": write})
    assert contents(folder.path) == {"a.nc": "new", "c.png": "new", "notes.txt": "old"}
    assert removed == [folder.path / "b.nc"]


def test_a_failing_writer_changes_nothing(folder):
    def fail(path):
        write(path)
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        folder.publish({"a.nc": write, "b.nc": fail})
    assert contents(folder.path) == EARLIER


@pytest.mark.parametrize("step", range(2 * len(NAMES)))
def test_an_interrupted_swap_never_mixes_and_is_undone(folder, monkeypatch, step):
    rename, states = Path.rename, []

    def interrupted(source, target):
        rename(source, target)
        states.append({contents(folder.path).get(name) for name in NAMES})
        if len(states) == step + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        folder.publish(dict.fromkeys(NAMES, write))
    assert contents(folder.path) == EARLIER
    assert not any({"old", "new"} <= state for state in states)


def test_results_that_appear_during_a_run_are_kept(tmp_path):
    folder = ResultFolder(tmp_path, replaces=NAMES, protected=NAMES)
    folder.check()
    (tmp_path / "b.nc").write_text("theirs")
    with pytest.raises(InputError, match="--overwrite"):
        folder.publish(dict.fromkeys(NAMES, write))
    assert contents(tmp_path) == {"b.nc": "theirs"}


def test_checking_leaves_no_trace_and_refuses_a_file(tmp_path):
    ResultFolder(tmp_path / "new" / "deep", NAMES, NAMES).check()
    assert contents(tmp_path) == {}
    (tmp_path / "file").touch()
    for path in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="cannot write"):
            ResultFolder(path, NAMES, NAMES).check()


def test_a_folder_with_a_result_s_name_is_never_replaced(tmp_path):
    (tmp_path / "a.nc").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        ResultFolder(tmp_path, NAMES, ()).publish({"a.nc": write})
