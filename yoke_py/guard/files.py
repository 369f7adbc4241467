"""Files that others may be using or may have planted: written whole, and read within bounds."""

import os
import stat
from contextlib import suppress


def replace_file(path: str, data: bytes, *, mode: int | None = None) -> None:
    """Without `mode`, a file keeps its own and a new one follows the umask. Raises OSError.

    The directory must exist. A symlink at `path` is replaced, not followed.
    """
    try:
        before = os.lstat(path)
    except FileNotFoundError:
        before = None
    if before and not stat.S_ISREG(before.st_mode):
        before = None
    if mode is None and before:
        mode = stat.S_IMODE(before.st_mode)
    temporary = os.path.join(os.path.dirname(path), f".yoker-{os.urandom(6).hex()}.tmp")
    fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600)
    try:
        with open(fd, "wb") as file:
            file.write(data)
            file.flush()
            if before:
                with suppress(OSError):  # Only root may give a file away.
                    os.fchown(fd, before.st_uid, before.st_gid)
            if mode is not None:
                os.fchmod(fd, mode)
            os.fsync(fd)
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.remove(temporary)
        raise


def small_text(path: str) -> str:
    """The start of a regular file. Anything else is empty."""
    with suppress(OSError):
        if stat.S_ISREG(os.stat(path).st_mode):
            with open(path, "rb") as file:
                return os.fsdecode(file.read(2**18)).replace("\0", "").strip()
    return ""
