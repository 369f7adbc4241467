"""Writing a file so that nobody ever sees half of it."""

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
