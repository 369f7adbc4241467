"""A filter on the kinds of socket, as Landlock's own rules cover only some protocols on some kernels."""

import errno
import os
import socket
import struct

_ARCHITECTURES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198), "riscv64": (0xC00000F3, 198)}
"""The audit number, and the number of `socket`."""
_IO_URING_SETUP, _X32_CALLS = 425, 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_NETLINK = 16


def socket_filter(*, network: bool, unix: bool) -> bytes:
    """A classic BPF program. A jump's two numbers are how many instructions to skip if true and if false."""
    if (machine := os.uname().machine) not in _ARCHITECTURES:
        raise OSError(f"its network filter does not know {machine}")
    architecture, socket_call = _ARCHITECTURES[machine]
    families = [_NETLINK, *([socket.AF_UNIX] * unix), *([socket.AF_INET, socket.AF_INET6] * network)]
    allow, absent = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        *[(_IF_EQUAL, 1, 0, architecture), absent],
        (_LOAD, 0, 0, _NUMBER),
        *[(_IF_AT_LEAST, 0, 1, _X32_CALLS), absent],
        *[(_IF_EQUAL, 0, 1, _IO_URING_SETUP), absent],  # A ring can make sockets with no system call.
        *[(_IF_EQUAL, 1, 0, socket_call), allow],
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        *[step for family in families for step in ((_IF_EQUAL, 0, 1, family), allow)],
        (_RETURN, 0, 0, _FAIL | errno.EACCES),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in program)
