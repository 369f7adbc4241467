"""The stream, for a person."""

from typing import TextIO

from yoke_py.settings.options import Settings
from yoke_py.stream.observations import Delta, Line, ToolExecutionStart, TurnEnd
from yoke_py.ui.text import printable


class Renderer:
    """Call it with lines as they come, then close it."""

    def __init__(self, file: TextIO, settings: Settings) -> None:
        self._file = file

    def __call__(self, *lines: Line) -> None:
        for line in lines:
            if isinstance(line, Delta) and line.kind == "text":
                self._file.write(printable(line.delta))
            elif isinstance(line, ToolExecutionStart):
                self._file.write(printable(f"> {line.tool_name} {line.args}"))
            elif isinstance(line, TurnEnd):
                self._file.write("\n")
        self._file.flush()

    def close(self) -> None:
        self._file.flush()
