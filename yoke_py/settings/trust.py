"""A cloned repository may set prompts, lower limits and take tools away. The rest waits for `yoker trust`."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from yoke_py.errors import Refused, UsageError
from yoke_py.guard.files import replace_file
from yoke_py.guard.paths import check_path
from yoke_py.guard.policy import Policy
from yoke_py.settings import places
from yoke_py.settings.options import OPTIONS, Layer, Settings, key
from yoke_py.tools import catalog

MAX_CODE = 64 * 2**20
MAX_ENTRIES = 10_000


class Record(msgspec.Struct):
    version: int
    root: str
    digest: str


@dataclass
class Project:
    file: Layer | None
    directory: str | None

    @property
    def root(self) -> str:
        return os.path.dirname(self.file.origin if self.file else self.directory or "")

    def check(self, beneath: Settings) -> bool:
        """Whether it is trusted. Raises UsageError if it is not, and needs to be."""
        recorded = self._recorded()
        if recorded and recorded == self._digest():
            return True
        if needs := self.needs(beneath):
            why = "has changed since you trusted it" if recorded else "is not trusted"
            raise UsageError(
                f"{self.root} {why}, and it sets {', '.join(needs[:10])}{', …' * (len(needs) > 10)}."
                " Read that, then run yoker trust; or ignore it with --no-project",
                code="untrusted",
            )
        return False

    def needs(self, beneath: Settings) -> list[str]:
        """The settings and the code that only a trusted repository may have."""
        values = self.file.values if self.file else {}
        needs = [key(name) for name, value in values.items() if not self._harmless(name, value, beneath)]
        code = _files(f"{self.directory}/tools") if self.directory else ()
        return needs + [os.path.relpath(path, self.root) for path in code if path.endswith(".py")]

    def settings(self) -> dict[str, Any]:
        """What trust covers: all that could need it, whatever the user's own settings are today."""
        return {
            name: value
            for name, value in (self.file.values if self.file else {}).items()
            if (rule := OPTIONS[name][1].untrusted) != "free"
            and not (rule == "inside" and all(map(self._is_inside, _paths(name, value))))
        }

    def code(self) -> list[str]:
        """The files whose content trust covers."""
        values = self.settings()
        named = [f"{self.directory}/{each}" for each in ("tools", "agents") if self.directory]
        for name in ("with_", "plugins", "mcp", "agent", "nu_config", "include_path", "plugin"):
            named += _paths(name, values.get(name))
        return [path for place in named for path in _files(place)]

    def grant(self) -> None:
        record = msgspec.json.encode(Record(1, self.root.encode(errors="replace").decode(), self._digest()))
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        replace_file(self._path, record + b"\n")

    def revoke(self) -> bool:
        with suppress(FileNotFoundError):
            os.remove(self._path)
            return True
        return False

    @property
    def _path(self) -> str:
        return f"{places.state_dir()}/trust/{places.directory_key(self.root)}.json"

    def _recorded(self) -> str | None:
        with suppress(OSError, msgspec.DecodeError), open(self._path, "rb") as file:
            return msgspec.json.decode(file.read(), type=Record).digest
        return None

    def _harmless(self, name: str, value: Any, beneath: Settings) -> bool:
        rule, before = OPTIONS[name][1].untrusted, getattr(beneath, name)
        if rule == "lower":
            return _size(value) <= _size(before)
        if rule == "fewer":
            # Nothing is loaded yet, so whatever else the user's list takes away stands for a plugin's tool.
            loaded = [word[1:] for word in before if word[:1] == "-" and catalog.meaning(word[1:]) is None]
            now, then = (catalog.select(each, loaded, start=loaded, lenient=True) for each in (value, before))
            return set(now) <= set(then)
        if rule == "more":
            return set(value) >= set(before)
        if rule == "inside":
            return all(map(self._is_inside, _paths(name, value)))
        return rule == "free"

    def _is_inside(self, path: str) -> bool:
        try:
            check_path(path, Policy(workspace=self.root, home=os.path.expanduser("~")))
        except Refused:
            return False
        return True

    def _digest(self) -> str:
        import hashlib

        digest, size = hashlib.sha256(msgspec.json.encode(self.settings(), order="sorted")), 0
        for path in self.code():
            if (size := size + os.path.getsize(path)) > MAX_CODE:
                raise UsageError(f"{self.root} names over {MAX_CODE >> 20} MiB of code, too much to trust")
            try:
                with open(path, "rb") as file:
                    digest.update(os.fsencode(path) + b"\0" + hashlib.file_digest(file, "sha256").digest())
            except OSError as error:
                raise UsageError(f"cannot read {path}, so it cannot be trusted: {error.strerror}") from None
        return digest.hexdigest()


def _size(limit: Any) -> float:
    return math.inf if limit in (None, "unlimited") else float(limit)


def _paths(name: str, value: Any) -> list[str]:
    if OPTIONS[name][1].path == "after_at":
        return [value[1:]] if value.startswith("@") else []
    items = list(value.values()) if name == "plugins" and value else value
    items = items if isinstance(items, list | tuple) else [items]
    return [item for item in items if isinstance(item, str) and os.path.isabs(item)]


def _files(place: str) -> Iterator[str]:
    if os.path.isfile(place):
        yield place
    seen, entries = set(), 0
    for directory, folders, names in os.walk(place, followlinks=True):
        if (entries := entries + len(folders) + len(names)) > MAX_ENTRIES:  # It may be a link to `/`.
            raise UsageError(f"{place} holds over {MAX_ENTRIES} files; ignore it with --no-project")
        seen.add(os.path.realpath(directory))
        folders[:] = sorted(
            name
            for name in folders
            if name != "__pycache__" and os.path.realpath(f"{directory}/{name}") not in seen
        )
        yield from filter(os.path.isfile, (f"{directory}/{name}" for name in sorted(names)))
