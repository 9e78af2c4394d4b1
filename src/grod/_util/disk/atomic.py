"""Replace a file so that no failure costs the user what was there before."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import Timeout
from safetensors import SafetensorError

from grod._util.disk.swap import holding, sync
from grod.errors import GrodError, InputError

DISK_FULL = {errno.ENOSPC, errno.EFBIG, errno.EDQUOT}


@contextmanager
def replace_file(path: str | os.PathLike[str], *, visibly: bool = False) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` on a clean exit.

    With `visibly`, a new file grows under its own name, and is removed if the block fails.
    """
    name = os.fspath(path)
    if os.path.isdir(path):
        raise InputError(f"{name} is a folder. Give the name of a file to write.")
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device, such as /dev/stdout, is written to and never replaced.
        with reporting_full_disk(name):
            yield Path(path)
        return
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".grod-{secrets.token_hex(6)}{target.suffix}")
    if visibly and not target.exists():
        temporary = target
    with reporting_unwritable(name):
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
    try:
        mode = stat.S_IMODE((target if target.exists() else temporary).stat().st_mode)
        with reporting_full_disk(name):
            yield temporary
            settle(temporary, mode)
            _move(temporary, target)
            sync(target.parent)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def _move(source: Path, target: Path) -> None:
    try:
        os.replace(source, target)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV):
            raise
        _write_over(source, target)
        source.unlink()


def _write_over(source: Path, target: Path) -> None:
    """For a file that is mounted by itself, as into a container, and so cannot be replaced."""
    size = target.stat().st_size
    with source.open("rb") as new:
        try:  # It grows first, so that a full disk costs none of its old bytes.
            with target.open("ab") as file:
                new.seek(size)
                shutil.copyfileobj(new, file)
        except OSError:
            os.truncate(target, size)
            raise
        with target.open("r+b") as file:
            new.seek(0)
            shutil.copyfileobj(new, file)
            file.truncate()
    sync(target)


@contextmanager
def locked(path: Path, busy: str, name: object = None) -> Iterator[None]:
    """Keep other processes from writing `path` until the exit. `busy` is said if one already is."""
    with ExitStack() as stack:
        with reporting_unwritable(str(name or path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(holding(path.resolve()))
            except Timeout:
                raise InputError(busy) from None
        yield


def stamp(path: Path) -> tuple[int, ...] | None:
    """Changes whenever the file does. None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode


def settle(path: Path, mode: int) -> None:
    sync(path)
    with suppress(OSError):  # some file systems have no permissions
        path.chmod(mode)


@contextmanager
def reporting_unwritable(name: str) -> Iterator[None]:
    try:
        with reporting_full_disk(name):
            yield
    except OSError as error:
        in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
        reason = "part of that path is a file" if in_the_way else error.strerror
        raise InputError(f"Cannot write to {name}: {reason}.") from error


@contextmanager
def reporting_full_disk(name: str) -> Iterator[None]:
    """Turn a full disk into a message that names what was being written."""
    try:
        yield
    except Exception as error:
        if not _is_full_disk(error):
            raise
        raise GrodError(
            f"Cannot write {name}: the disk is full, or a quota or file size limit was reached. "
            "What was saved before is intact. Free some space and try again."
        ) from error


def _is_full_disk(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in DISK_FULL
    # safetensors and tokenizers (a bare Exception) pass on only the text of Rust's I/O errors.
    from_rust = type(error) in (SafetensorError, Exception)
    return from_rust and any(f"(os error {code})" in str(error) for code in DISK_FULL)
