"""The stream as HTML, for a saved page and the served one alike."""

from yoke_py.ui.html.document import page

__all__ = ["page"]
