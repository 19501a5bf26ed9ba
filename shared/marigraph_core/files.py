"""Writing files so that none is ever seen half written, and keeping two programs out of one folder."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from marigraph_core.errors import MarigraphError

FILE_SYSTEM_TABLE = Path("/etc/fstab")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    if path.exists() and not path.is_file() and not path.is_dir():
        yield path  # a pipe or a device, such as /dev/stdout, must not be replaced
        return
    target = path.resolve()
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        scratch.touch(exist_ok=False)
        try:
            if target.exists():
                _copy_access(target, scratch)
            yield scratch
            _sync(scratch)
            scratch.replace(target)
            with suppress(OSError):  # not every file system can sync a folder
                _sync(target.parent)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        if error.filename not in (None, str(scratch)):
            raise
        reason = os.strerror(error.errno) if error.errno else error
        raise MarigraphError(f"Cannot write {path} ({reason}): choose another place.") from error


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _copy_access(source: Path, copy: Path) -> None:
    status = source.stat()
    with suppress(PermissionError):  # only root may give a file away
        os.chown(copy, status.st_uid, status.st_gid)
    copy.chmod(status.st_mode)


def unmounted_disk(folder: Path) -> Path | None:
    """Return the mount point of a disk that /etc/fstab puts `folder` on, if that disk is not mounted.

    Files that were written there meanwhile would be hidden as soon as the disk came back.
    """
    try:
        lines = FILE_SYSTEM_TABLE.read_text(errors="replace").splitlines()
    except OSError:
        return None
    target = Path(os.path.realpath(folder))
    for fields in (line.split() for line in lines if not line.lstrip().startswith("#")):
        if len(fields) < 2 or re.search(r"\br?bind\b", "".join(fields[3:4])):
            continue  # A bind mount may be on its parent's disk, and then it never looks mounted.
        mount_point = Path(fields[1].replace(r"\040", " "))
        if target.is_relative_to(mount_point) and not os.path.ismount(mount_point):
            return mount_point
    return None


@contextmanager
def sole_use(folder: Path, program: str) -> Iterator[None]:
    """Create `folder` and hold it for this process. The kernel lets go however the process ends.

    Raises:
        MarigraphError: Its disk is not mounted, it cannot be made, or another process holds it.
    """
    if disk := unmounted_disk(folder):
        raise MarigraphError(f"The disk for {folder} is not mounted: connect it, and run sudo mount {disk}.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Locking the folder itself needs no new file, so it works on a full disk.
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise MarigraphError(f"Cannot use {folder} ({error.strerror}): set data_dir to a folder of yours.") from error
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MarigraphError(f"Another {program} is using {folder}: stop it, or set another data_dir.") from None
        yield
    finally:
        os.close(handle)
