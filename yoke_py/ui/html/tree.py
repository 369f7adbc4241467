"""A tree of elements that tells a listener of each change, so that a browser can follow it."""

import html
from collections.abc import Callable, Iterator
from itertools import count

from yoke_py.ui.text import printable

Patch = tuple[str | None, ...]
"""The name of a `Node` method, the node's id, then the method's arguments."""
_numbers = count()  # One series, since a page may show parts of several trees.


def escape(text: str) -> str:
    return html.escape(printable(text))


class Tree:
    def __init__(self) -> None:
        self.listener: Callable[[Patch], None] | None = None

    def tell(self, *patch: str | None) -> None:
        if self.listener:
            self.listener(patch)


class Node:
    """Every `markup` is trusted, so text goes through `escape` on its way here."""

    def __init__(self, tree: Tree, tag: str, attributes: dict[str, str], markup: str = "") -> None:
        self._tree, self._tag, self._attributes = tree, tag, attributes
        self._id = f"n{next(_numbers)}"
        self._parts: list[str | Node] = [markup]
        self._removed = False

    def add(self, tag: str, kind: str, markup: str = "") -> "Node":
        child = Node(self._tree, tag, {"class": kind}, markup)
        self._parts.append(child)
        self._tree.tell("append", self._id, child.html())
        return child

    def append(self, markup: str) -> None:
        if markup:
            self._parts.append(markup)
            self._tree.tell("append", self._id, markup)

    def write(self, text: str) -> None:
        """Plain text, which a browser puts at the end of the innermost open block."""
        self._parts.append(escape(text))
        self._tree.tell("write", self._id, printable(text))

    def fill(self, markup: str) -> None:
        self._parts = [markup]
        self._tree.tell("fill", self._id, markup)

    def set(self, name: str, value: str | None) -> None:
        if value is None:
            self._attributes.pop(name, None)
        else:
            self._attributes[name] = value
        self._tree.tell("set", self._id, name, value)

    def remove(self) -> None:
        self._parts, self._removed = [], True
        self._tree.tell("remove", self._id)

    def html(self) -> str:
        return "".join(self._pieces())

    def _pieces(self) -> Iterator[str]:
        if self._removed:
            return
        attributes = "".join(f' {name}="{escape(value)}"' for name, value in self._attributes.items())
        yield f'<{self._tag} id="{self._id}"{attributes}>'
        for part in self._parts:
            yield from (part,) if isinstance(part, str) else part._pieces()
        yield f"</{self._tag}>"
