"""The stream, for a person at a terminal."""

from yoke_py.ui.terminal.renderer import Renderer

__all__ = ["Renderer"]
