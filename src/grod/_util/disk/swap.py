"""Put one directory in another's place so that a crash never leaves neither."""

import ctypes
import errno
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

AT_FDCWD = -100
EXCHANGE = 2  # RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS
UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM}


def hidden_sibling(target: Path, role: str) -> Path:
    """A name beside `target`, so on its file system, that only its lock's holder uses."""
    return target.with_name(f".{target.name}.grod-{role}")


def lock_for(target: Path) -> BaseFileLock:
    """The operating system drops this lock when its process dies."""
    return FileLock(hidden_sibling(target, "lock"))


def release(lock: BaseFileLock) -> None:
    # Unlinking first never takes the file from the next holder. On Windows, filelock unlinks it.
    with suppress(OSError):
        os.unlink(lock.lock_file)
    lock.release()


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
    if not target.exists():
        os.rename(new, target)
    elif not exchange(new, target):
        old = hidden_sibling(target, "old")
        try:
            os.rename(target, old)
            os.rename(new, target)
        finally:
            restore(target)
        os.rename(old, new)
    sync(target.parent)


def restore(target: Path) -> None:
    """Undo a swap that stopped between its two renames. The caller holds the lock."""
    old = hidden_sibling(target, "old")
    if old.is_dir() and not target.exists():
        os.rename(old, target)


def recover(target: str | os.PathLike[str]) -> None:
    """Bring back the previous folder if its writer died half-way through a swap."""
    target = Path(os.path.realpath(target))
    if os.path.exists(target) or not os.path.isdir(hidden_sibling(target, "old")):
        return
    lock = lock_for(target)
    # A writer that is still alive finishes the swap itself; Timeout is an OSError.
    with suppress(OSError):
        lock.acquire(timeout=2)
        try:
            restore(target)
        finally:
            release(lock)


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
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
