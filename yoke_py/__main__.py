"""The command. A pipe starts a process for every turn, so start-up and exit do as little as they can."""

import gc
import os
import sys
from contextlib import suppress


def main() -> None:
    gc.disable()  # Importing makes many objects and no garbage.
    try:
        from yoke_py.cli.main import run

        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    import atexit

    atexit._run_exitfuncs()  # Plugins may have some. The rest of the interpreter's teardown is skipped.
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(code)


if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # `python -m` puts the workspace there, whose files must not stand in for a library.
    main()
