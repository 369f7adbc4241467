"""What a plugin package declares."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class PluginManifest(NamedTuple):
    """Assign one to `__YOKER_MANIFEST__`. Relative directories are taken from the package's own."""

    tools: Sequence[Callable[..., Any]] = ()
    skills_dir: str | os.PathLike[str] | None = None
    agents_dir: str | os.PathLike[str] | None = None
