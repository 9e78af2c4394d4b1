"""Replace a model's folder so that no failure costs the user what was there before."""

import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from grod._util.disk.atomic import locked, reporting_full_disk, reporting_unwritable, settle
from grod._util.disk.swap import duplicate, hidden_sibling, refill, remove, restore, swap, sync
from grod.errors import InputError, option
from grod.storage.manifest import Kind, folder_kind, is_clutter, written_by_grod

log = logging.getLogger(__name__)

# Marks a workspace as ours, so that a user's directory of the same name is never touched.
WORKSPACE_MARK = ".grod-workspace"


class Destination:
    """A folder that this process alone may write. `claim` makes it."""

    def __init__(self, target: str | os.PathLike[str], overwrite: bool, kind: Kind) -> None:
        self.name = os.fspath(target)
        self.path = Path(os.path.realpath(target))
        self._overwrite = overwrite
        self._kind = kind
        self._workspace: Path | None = None

    @property
    def workspace(self) -> Path:
        """`<name>.partial`, for checkpoints. Leave the hidden mark in it alone.

        A claim that never asks for it leaves an interrupted run's checkpoints as they are.
        """
        if self._workspace is None:
            workspace = self.path.with_name(f"{self.path.name}.partial")
            if not os.path.lexists(workspace):
                # It appears together with its mark, and `_tidy` removes it in the same way.
                fresh = hidden_sibling(self.path, "scratch")
                fresh.mkdir()
                (fresh / WORKSPACE_MARK).touch()
                os.rename(fresh, workspace)
            elif not (workspace / WORKSPACE_MARK).is_file():
                raise InputError(
                    f"{workspace} is where training keeps its checkpoints, but grod did not "
                    "create it. Move it, or choose another output folder."
                )
            self._workspace = workspace
        return self._workspace

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A fresh directory that replaces the target, all at once, on a clean exit."""
        folder = hidden_sibling(self.path, "new")
        try:
            with reporting_full_disk(self.name):
                folder.mkdir()
                yield folder
                self._commit(folder)
        finally:
            remove(folder)

    def _commit(self, folder: Path) -> None:
        # safetensors creates private files, whereas the new directory has followed the umask.
        file_mode = folder.stat().st_mode & 0o666
        for path in folder.rglob("*"):
            if path.is_symlink():
                continue
            if path.is_dir():
                sync(path)
            elif (
                path.stat().st_nlink == 1
            ):  # A hard link shares its mode with another model's file.
                settle(path, file_mode)
        self._check()  # again, since training may have taken hours
        if self.path.exists():
            _carry_over(self.path, folder)
            settle(folder, stat.S_IMODE(self.path.stat().st_mode))
        else:
            sync(folder)
        swap(folder, self.path)
        self._overwrite = True  # what is there now is this claim's own work
        if folder.exists() and folder.samefile(os.curdir):
            # Put the original directory back, or the user's shell would stand in a deleted one.
            refill(folder, self.path)
            swap(folder, self.path)

    def _check(self) -> None:
        if os.path.ismount(self.path):
            raise InputError(
                f"{self.name} is a mount point, which cannot be replaced safely. "
                f"Write to a folder inside it, such as {Path(self.name, self._kind)}."
            )
        if not os.path.lexists(self.path):
            return
        if not self.path.is_dir():
            raise InputError(f"{self.name} is a file. Choose another name for the output folder.")
        if not all(is_clutter(entry.name) for entry in self.path.iterdir()):
            self._check_is_ours()
        check_writable(self.path)

    def _check_is_ours(self) -> None:
        if (found := folder_kind(self.path)) != self._kind:
            holds = f"holds a grod {found}" if found else "holds other files"
            raise InputError(
                f"{self.name} {holds} and is not a grod {self._kind}, so it is never replaced, "
                f"even with {option('overwrite', True)}. Choose a new or empty folder."
            )
        if not self._overwrite:
            raise InputError(
                f"{self.name} already holds a grod {self._kind}. "
                f"Pass {option('overwrite', True)} to replace it."
            )

    def _sweep(self) -> None:
        """Clear what a killed run left behind, except its checkpoints."""
        restore(self.path)
        for role in ("new", "old", "scratch"):
            remove(leftover := hidden_sibling(self.path, role))
            if os.path.lexists(leftover):
                raise InputError(f"An earlier run left {leftover}, which is in the way. Delete it.")

    def _tidy(self, succeeded: bool) -> None:
        workspace = self._workspace
        if workspace and (succeeded or set(os.listdir(workspace)) <= {WORKSPACE_MARK}):
            os.rename(workspace, hidden_sibling(self.path, "scratch"))
        self._sweep()


@contextmanager
def claim(
    target: str | os.PathLike[str], *, overwrite: bool = False, kind: Kind = "model"
) -> Iterator[Destination]:
    """Check that `target` may be written, and keep other runs away from it until the exit."""
    destination = Destination(target, overwrite, kind)
    with reporting_unwritable(destination.name):
        destination._check()
    busy = (
        f"Another run is writing to {destination.name}. "
        "Wait for it to end, or choose another output folder."
    )
    with locked(destination.path, busy, destination.name):
        succeeded = False
        try:
            with reporting_unwritable(destination.name):
                destination._sweep()
                destination._check()  # a recovered model, or one that another run has just saved
            with reporting_full_disk(destination.name):
                yield destination
            succeeded = True
        finally:
            with suppress(OSError, InputError):
                destination._tidy(succeeded)


def check_writable(model: Path) -> None:
    """Replacing it needs only its parent, but a read-only folder is meant to stay as it is."""
    for folder, _, _ in os.walk(model):
        if not (os.access(folder, os.W_OK) and os.stat(folder).st_mode & 0o222):
            raise InputError(
                f"{model} is not changed, because the folder {folder} is read-only. Make it "
                "writable, or save to another folder."
            )


def _carry_over(old: Path, new: Path) -> None:
    """Give the new folder whatever the user keeps at the top level of the old one."""
    ours = written_by_grod(old)
    for entry in sorted(old.iterdir(), key=lambda entry: (new / entry.name).exists()):
        copy = new / entry.name
        # Without a readable manifest, only the names being written again are known to be ours.
        if copy.exists() if ours is None else entry.name in ours:
            continue
        while os.path.lexists(copy):
            copy = copy.with_name(f"{copy.stem}.previous{copy.suffix}")
        if copy.name != entry.name:
            log.warning(f"Your {entry.name} in {old} is kept as {copy.name}.")
        duplicate(entry, copy)
