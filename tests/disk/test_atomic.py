import errno
import os
import resource
import stat
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from grod._util.disk import swap
from grod._util.disk.atomic import replace_file
from grod.errors import GrodError, InputError
from grod.storage.destination import claim
from grod.storage.manifest import MANIFEST, read_manifest, write_manifest
from tests.disk import atomic_writer
from tests.disk.atomic_writer import fill, save

WRITER = [sys.executable, atomic_writer.__file__]


@pytest.fixture
def model(tmp_path):
    save(tmp_path / "model", 1)
    return tmp_path / "model"


def version(folder):
    return read_manifest(folder)["version"]


def names(folder):
    return sorted(os.listdir(folder))


@contextmanager
def file_size_limit(size):
    """Real failing writes, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_saving_creates_parents_and_leaves_no_litter(tmp_path):
    save(f"{tmp_path}/runs/model/", 1, overwrite=False)
    assert version(tmp_path / "runs/model") == 1
    assert names(tmp_path / "runs") == ["model"]


def test_a_model_is_replaced_only_with_overwrite(model):
    with pytest.raises(InputError, match="overwrite=True"):
        save(model, 2, overwrite=False)
    assert version(model) == 1
    save(model, 2)
    assert version(model) == 2
    assert names(model) == ["README.md", "encoder", MANIFEST, "head.safetensors"]


@pytest.mark.parametrize(
    ("name", "text"), [("thesis.txt", "mine"), (MANIFEST, '{"accuracy": 0.9}'), (MANIFEST, "")]
)
def test_another_directory_is_never_replaced(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="never replaced"):
        save(tmp_path, 1)
    assert names(tmp_path) == [name]


def test_files_and_other_kinds_are_refused(model):
    with pytest.raises(InputError, match="holds a grod model"):
        save(model, 2, kind="export")
    with pytest.raises(InputError, match="is a file"):
        save(model / "README.md", 2)
    with pytest.raises(InputError, match="part of that path is a file"):
        save(model / "README.md" / "inner", 2)
    assert version(model) == 1


def test_a_mount_point_is_refused_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: path == tmp_path)
    with pytest.raises(InputError, match="folder inside it"), claim(tmp_path):
        pass


def test_a_directory_that_appears_during_training_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match="never replaced"), claim(tmp_path / "out") as destination:
        (tmp_path / "out" / "photos").mkdir(parents=True)
        with destination.staging() as folder:
            fill(folder, 1)
    assert names(tmp_path / "out") == ["photos"]


@pytest.mark.parametrize("kept", [0, 10, 80])
def test_a_damaged_model_can_be_overwritten(model, kept):
    os.truncate(model / MANIFEST, kept)
    (model / "notes.txt").write_text("mine")
    save(model, 2)
    assert version(model) == 2
    assert names(model) == ["README.md", "encoder", MANIFEST, "head.safetensors", "notes.txt"]


def test_the_users_files_are_carried_over_and_old_model_files_are_not(model):
    (model / "examples.json").write_text("training text")
    write_manifest(model, "model", {"version": 1})
    (model / "reports").mkdir()
    (model / "reports" / "may.html").write_text("report")
    (model / "data").symlink_to("../elsewhere")
    (model / "README.md").write_text("my own card")
    save(model, 2)
    assert version(model) == 2
    assert (model / "reports" / "may.html").read_text() == "report"
    assert os.readlink(model / "data") == "../elsewhere"
    assert (model / "README.previous.md").read_text() == "my own card"
    assert (model / "README.md").read_text() == "card 2"
    assert not (model / "examples.json").exists()


def test_a_symlinked_target_stays_a_symlink(model):
    link = model.with_name("latest")
    link.symlink_to(model)
    save(link, 2)
    assert link.is_symlink() and version(model) == 2


def test_the_working_directory_stays_usable_for_the_users_shell(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    for number in (1, 2):
        save(".", number)
        assert version(".") == number
    assert Path.cwd() == tmp_path / "here"
    assert names(tmp_path) == ["here"]


def test_permissions_follow_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        with claim(tmp_path / "model") as destination, destination.staging() as folder:
            save_file({"w": np.zeros(2)}, folder / "w.safetensors")
        with replace_file(tmp_path / "w.safetensors") as path:
            save_file({"w": np.zeros(2)}, path)
    finally:
        os.umask(before)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"model": 0o750, "w.safetensors": 0o640}
    assert stat.S_IMODE((tmp_path / "w.safetensors").stat().st_mode) == 0o640


@pytest.mark.parametrize("checkpoints", [[], ["checkpoint"]])
def test_the_workspace_survives_a_failure_only_if_it_holds_something(tmp_path, checkpoints):
    with pytest.raises(KeyboardInterrupt), claim(tmp_path / "model") as destination:
        assert destination.workspace == tmp_path / "model.partial"
        for name in checkpoints:
            (destination.workspace / name).touch()
        raise KeyboardInterrupt
    assert names(tmp_path) == (["model.partial"] if checkpoints else [])


@pytest.mark.parametrize("own_files", [[], ["draft.txt"]])
def test_a_users_own_partial_directory_is_left_alone(tmp_path, own_files):
    own = tmp_path / "model.partial"
    own.mkdir()
    for name in own_files:
        (own / name).touch()
    with pytest.raises(InputError, match="grod did not create it"):
        save(tmp_path / "model", 1)
    assert names(own) == own_files and names(tmp_path) == [own.name]


def test_a_second_run_is_refused_until_the_first_dies(model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*WRITER, "hold", model], **pipes) as first:
        assert first.stdout.readline() == b"holding\n"
        for _ in range(2):  # a refusal must not disturb the lock
            with pytest.raises(InputError, match="Another run"):
                save(model, 2)
        first.kill()
    # Recalibrating, which needs no workspace, keeps the checkpoints for a later resume.
    with claim(model, overwrite=True) as destination, destination.staging() as folder:
        fill(folder, 2)
    with claim(model, overwrite=True) as destination:
        assert (destination.workspace / "checkpoint").read_text() == "step 1"
    assert version(model) == 2 and names(model.parent) == ["model"]


@pytest.mark.parametrize(
    ("signal_name", "renames"),
    [
        *(("SIGKILL", renames) for renames in ("exchange", "two-renames", "none")),
        *(("SIGINT", renames) for renames in ("two-renames", "none")),
    ],
)
def test_a_signal_at_any_step_leaves_a_whole_model(tmp_path, signal_name, renames):
    subprocess.run([*WRITER, "stop", tmp_path, signal_name, renames], check=True, timeout=120)
    targets = [tmp_path / str(step) / "model" for step in range(len(names(tmp_path)))]
    needs_recovery = any(not target.exists() for target in targets)
    assert needs_recovery == ((signal_name, renames) == ("SIGKILL", "two-renames"))
    versions = [version(target) for target in targets]
    assert versions == sorted(versions) and set(versions) == {1, 2}
    for target in targets:
        save(target, 3)
        assert (target / "notes.txt").read_text() == "mine"
        assert names(target.parent) == ["model"]


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_model_in_an_image_layer_is_saved_even_from_inside_it(model, monkeypatch, can_exchange):
    def rename(source, target, rename=os.rename):
        (atomic_writer.in_an_image_layer if source == model else rename)(source, target)

    monkeypatch.setattr(os, "rename", rename)
    exchange = atomic_writer.in_an_image_layer if can_exchange else lambda *_: False
    monkeypatch.setattr(swap, "exchange", exchange)
    (model / "notes.txt").write_text("mine")
    monkeypatch.chdir(model)
    save(".", 2)
    assert (version("."), Path("notes.txt").read_text()) == (2, "mine")
    assert names(model.parent) == ["model"]


@pytest.mark.parametrize("folder", [".", "encoder"])
def test_a_read_only_model_is_refused_before_any_work(model, folder):
    (model / folder).chmod(0o555)
    with pytest.raises(InputError, match="is read-only"), claim(model, overwrite=True):
        pytest.fail("claimed")
    assert version(model) == 1 and names(model.parent) == ["model"]


def test_a_read_only_leftover_blocks_nothing(model):
    fill(leftover := swap.hidden_sibling(model, "new"), 0)
    for folder in (leftover / "encoder", leftover):
        folder.chmod(0o555)
    save(model, 2)
    assert version(model) == 2 and names(model.parent) == ["model"]


def test_a_leftover_that_cannot_be_deleted_is_named_before_any_work(model, monkeypatch):
    fill(swap.hidden_sibling(model, "new"), 0)
    monkeypatch.setattr(swap.shutil, "rmtree", lambda *_, **__: None)
    with pytest.raises(InputError, match=r"\.model\.grod-new"), claim(model, overwrite=True):
        pytest.fail("claimed")


def test_a_file_that_is_linked_from_another_model_keeps_its_mode(model):
    (head := model / "head.safetensors").chmod(0o400)
    with claim(model.with_name("next")) as destination, destination.staging() as folder:
        swap.duplicate(head, folder / head.name)
    assert stat.S_IMODE(head.stat().st_mode) == 0o400


def test_a_half_swapped_model_still_needs_overwrite(model):
    model.rename(swap.hidden_sibling(model, "old"))
    with pytest.raises(InputError, match="overwrite=True"):
        save(model, 2, overwrite=False)
    assert version(model) == 1


@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_bytes(bytes(20_000_000)),
        lambda path: save_file({"w": np.zeros(20_000_000, np.uint8)}, path),
    ],
    ids=["python", "safetensors"],
)
def test_a_full_disk_is_reported_and_costs_nothing(model, write):
    with file_size_limit(10_000_000):
        with (
            pytest.raises(GrodError, match="disk is full"),
            claim(model, overwrite=True) as destination,
            destination.staging() as folder,
        ):
            write(folder / "weights")
        with (
            pytest.raises(GrodError, match="disk is full"),
            replace_file(model / "head.safetensors") as path,
        ):
            write(path)
    assert version(model) == 1
    assert names(model.parent) == ["model"] and len(names(model)) == 4


def test_replace_file_writes_through_a_symlink_and_keeps_the_mode(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with replace_file(link) as path:
        assert path.suffix == ".csv"
        path.write_text("new")
        assert real.read_text() == "old"
    assert real.read_text() == "new" and stat.S_IMODE(real.stat().st_mode) == 0o600
    assert link.is_symlink() and names(tmp_path) == ["link.csv", "real.csv"]


def test_a_file_that_is_mounted_by_itself_is_written_in_place(tmp_path, monkeypatch):
    def mounted(*_):
        if room is not None:
            stack.enter_context(file_size_limit(room))
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    (file := tmp_path / "labels.csv").write_text("middling")
    monkeypatch.setattr(os, "replace", mounted)
    room = None
    for text in ("the longest of all", "short"):
        with replace_file(file) as path:
            path.write_text(text)
        assert file.read_text() == text
    room = 10
    full = pytest.raises(GrodError, match="disk is full")
    with full, ExitStack() as stack, replace_file(file) as path:
        path.write_text("too long for the disk")
    assert (file.read_text(), names(tmp_path)) == ("short", ["labels.csv"])


def test_replace_file_never_replaces_a_pipe_or_a_folder(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with replace_file(tmp_path / "pipe") as path:
        assert path.is_fifo()
    with pytest.raises(InputError, match="is a folder"), replace_file(tmp_path):
        pass
