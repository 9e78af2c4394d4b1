"""Put one directory in another's place so that a crash never leaves neither."""

import ctypes
import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

AT_FDCWD = -100
EXCHANGE = 2  # RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS
UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM}


def hidden_sibling(target: Path, role: str) -> Path:
    """A name beside `target`, so on its file system, that only its lock's holder uses."""
    return target.with_name(f".{target.name}.grod-{role}")


@contextmanager
def holding(target: Path, wait_seconds: float = 0) -> Iterator[None]:
    """The operating system drops this lock when its process dies."""
    with FileLock(file := hidden_sibling(target, "lock"), timeout=wait_seconds):
        try:
            yield
        finally:
            # Unlinked while held, it is never taken from the next holder. Windows refuses that,
            # and there filelock unlinks it.
            with suppress(OSError):
                file.unlink()


def exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one step. False where the system or the file system cannot."""
    if sys.platform == "win32":
        return False
    libc = ctypes.CDLL(None, use_errno=True)
    names = os.fsencode(first), os.fsencode(second)
    if hasattr(libc, "renameat2"):
        status = libc.renameat2(AT_FDCWD, names[0], AT_FDCWD, names[1], EXCHANGE)
    elif hasattr(libc, "renamex_np"):
        status = libc.renamex_np(*names, EXCHANGE)
    else:
        return False
    if status != 0 and (code := ctypes.get_errno()) not in UNSUPPORTED:
        raise OSError(code, os.strerror(code), str(second))
    return status == 0


def swap(new: Path, target: Path) -> None:
    """Move `new` to `target`. What was at `target`, if anything, ends up at `new`."""
    try:
        if not target.exists():
            os.rename(new, target)
        elif not exchange(new, target):
            old = hidden_sibling(target, "old")
            os.rename(target, old)
            os.rename(new, target)
            os.rename(old, new)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _swap_contents(new, target)
    finally:
        restore(target)
    sync(target.parent)


def _swap_contents(new: Path, target: Path) -> None:
    """A folder in a layer of a container's image cannot be renamed, but its files can go."""
    scratch, backup = (hidden_sibling(target, role) for role in ("scratch", "backup"))
    refill(scratch, target)
    os.rename(scratch, backup)
    sync(target.parent)
    refill(target, new)
    remove(new)
    os.rename(backup, new)


def refill(folder: Path, source: Path) -> None:
    """Give `folder` the entries of `source` in place of its own."""
    folder.mkdir(exist_ok=True)
    for entry in list(folder.iterdir()):
        remove(entry)
    for entry in source.iterdir():
        duplicate(entry, folder / entry.name)
    for path in (folder, *folder.rglob("*/")):
        sync(path)


def restore(target: Path) -> None:
    """Undo a swap that stopped half-way. The caller holds the lock."""
    old, scratch, backup = (hidden_sibling(target, role) for role in ("old", "scratch", "backup"))
    if old.is_dir() and not target.exists():
        os.rename(old, target)
    elif backup.is_dir():
        refill(target, backup)
        remove(scratch)
        os.rename(backup, scratch)  # so that a part of it is never taken for the whole
        remove(scratch)


def recover(target: str | os.PathLike[str]) -> None:
    """Bring back the previous folder if its writer died half-way through a swap."""
    target = Path(os.path.realpath(target))
    left = "backup" if os.path.exists(target) else "old"
    if not (target.name and os.path.isdir(hidden_sibling(target, left))):
        return
    # A writer that is still alive finishes the swap itself; Timeout is an OSError.
    with suppress(OSError), holding(target, wait_seconds=2):
        restore(target)


def sync(path: Path) -> None:
    """Flush a file, or a directory's list of names, to the disk."""
    if sys.platform == "win32" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


def duplicate(source: Path, copy: Path) -> None:
    """Copy a file or a tree, by hard links where possible, so that it takes no space."""
    if source.is_symlink():
        copy.symlink_to(os.readlink(source))
    elif source.is_dir():
        copy.mkdir()
        for entry in source.iterdir():
            duplicate(entry, copy / entry.name)
        shutil.copystat(source, copy)
    else:
        try:
            os.link(source, copy)
        except OSError:
            shutil.copy2(source, copy)
            sync(copy)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        for folder, _, _ in os.walk(path):
            with suppress(OSError):  # A read-only folder would keep its files.
                os.chmod(folder, stat.S_IRWXU)
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
