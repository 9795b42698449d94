import errno
import hashlib
import shutil
from pathlib import Path

import pytest

from crossemo.core.errors import CrossemoError
from crossemo.core.outputs import (
    CHECKSUM_FILE_NAME,
    INCOMPLETE_FILE_NAME,
    OutputDirectory,
    OutputFile,
    lock_output_directory,
)

FIRST = {"predictions.csv": b"1", "report.html": b"2", "timelines/a.vtt": b"3"}
SECOND = {"added.csv": b"4", "predictions.csv": b"5", "report.html": b"6"}


def write_results(path, files):
    with lock_output_directory(path, files) as output_directory:
        output_directory.write_results(files)


def read_visible_files(directory):
    paths = (path for path in directory.rglob("[!.]*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def test_no_path_gives_no_directory():
    with lock_output_directory(None) as output_directory:
        assert output_directory is None


def test_unedited_results_of_the_previous_run_are_removed(tmp_path):
    write_results(tmp_path, FIRST)
    write_results(tmp_path, SECOND)
    assert read_visible_files(tmp_path) == SECOND
    assert not (tmp_path / "timelines").exists()


def test_edited_results_are_kept_and_named(tmp_path, caplog):
    write_results(tmp_path, FIRST)
    (tmp_path / "timelines/a.vtt").write_bytes(b"edited")
    write_results(tmp_path, SECOND)
    assert read_visible_files(tmp_path) == SECOND | {"timelines/a.vtt": b"edited"}
    assert "timelines/a.vtt" in caplog.text


def test_copies_and_separately_written_files_are_not_stale(tmp_path, caplog):
    write_results(tmp_path, FIRST)
    shutil.copy(tmp_path / "predictions.csv", tmp_path / "copy.csv")
    OutputFile(tmp_path / "todo.csv").write(b"7")
    write_results(tmp_path, SECOND)
    assert read_visible_files(tmp_path) == SECOND | {"copy.csv": b"1", "todo.csv": b"7"}
    assert not caplog.text


def test_a_directory_with_checksums_but_no_manifest_is_cleaned(tmp_path):
    files = FIRST | {"predictions.jsonl": b"7", "vectors.npz": b"8"}
    (tmp_path / "timelines").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    checksums = "".join(f"{hashlib.sha256(data).hexdigest()}\n" for data in files.values())
    (tmp_path / CHECKSUM_FILE_NAME).write_text(checksums)
    write_results(tmp_path, SECOND)
    assert read_visible_files(tmp_path) == SECOND | {"vectors.npz": b"8"}


def test_a_users_file_stops_the_job_before_it_starts(tmp_path):
    (tmp_path / "report.html").write_bytes(b"mine")
    with pytest.raises(CrossemoError, match="not written by crossemo"):
        write_results(tmp_path, FIRST)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_a_kill_at_any_step_leaves_one_run_or_the_marker(tmp_path, monkeypatch):
    directory = tmp_path / "out"
    write_results(directory, FIRST)
    snapshots = []

    def snapshot_before(operation):
        def run_operation(path, *arguments, **options):
            snapshots.append(shutil.copytree(directory, tmp_path / str(len(snapshots))))
            return operation(path, *arguments, **options)

        return run_operation

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot_before(Path.replace))
        patch.setattr(Path, "unlink", snapshot_before(Path.unlink))
        write_results(directory, SECOND)
    states = [read_visible_files(snapshot) for snapshot in snapshots]
    assert any(INCOMPLETE_FILE_NAME in state for state in states)
    assert all(state in (FIRST, SECOND) or INCOMPLETE_FILE_NAME in state for state in states)
    for snapshot in snapshots:
        write_results(snapshot, {"predictions.csv": b"9"})
        assert read_visible_files(snapshot) == {"predictions.csv": b"9"}


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_a_file_that_is_open_in_excel_gives_a_message_and_loses_nothing(
    tmp_path, monkeypatch, has_hard_links
):
    write_results(tmp_path, FIRST)
    replace = Path.replace

    def replace_unless_open(path, destination):
        if destination.name == "report.html":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(path, destination)

    def refuse_hard_link(path, target):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_open)
        if not has_hard_links:
            patch.setattr(Path, "hardlink_to", refuse_hard_link)
        with pytest.raises(CrossemoError, match=r"report\.html .* open in another program"):
            write_results(tmp_path, SECOND)
        with pytest.raises(CrossemoError, match="Excel"):
            OutputFile(tmp_path / "report.html").write(b"7")
    assert read_visible_files(tmp_path) == FIRST
    assert not list(tmp_path.rglob("*.part"))
    write_results(tmp_path, SECOND)
    assert read_visible_files(tmp_path) == SECOND


def test_a_full_disk_leaves_the_previous_results_together(tmp_path, monkeypatch):
    write_results(tmp_path, FIRST)
    open_path = Path.open

    def open_until_full(path, *arguments, **options):
        if path.suffix == ".part" and len(list(tmp_path.glob(".*.part"))) >= 2:
            raise OSError(errno.ENOSPC, "No space left")
        return open_path(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_until_full)
    with pytest.raises(OSError, match=r"No space left.*report\.html"):
        write_results(tmp_path, SECOND)
    assert read_visible_files(tmp_path) == FIRST
    assert not list(tmp_path.rglob("*.part"))


def test_write_keeps_other_outputs(tmp_path):
    write_results(tmp_path, FIRST)
    OutputDirectory(tmp_path).write({"a.vtt": b"7", "b.vtt": b"8"})
    assert read_visible_files(tmp_path) == FIRST | {"a.vtt": b"7", "b.vtt": b"8"}
