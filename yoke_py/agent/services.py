"""The guard of a run, and what its tools are handed. Nothing is made before it is used."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from yoke_py.guard.gate import Guard
from yoke_py.guard.policy import Policy
from yoke_py.guard.redact import Redactor
from yoke_py.providers.table import VENDORS
from yoke_py.settings import places
from yoke_py.settings.options import Settings
from yoke_py.tool.context import Memory, Nushell, Web

if TYPE_CHECKING:
    from yoke_py.guard.sandbox import Shell


def guard_for(settings: Settings) -> Guard:
    def real(*paths: str | None) -> tuple[str, ...]:
        return tuple(os.path.realpath(path) for path in paths if path)

    entries = settings.providers.values()
    named = [settings.key_env, *(each.key_env for each in entries)]
    named += [vendor.key_env for vendor in VENDORS.values()]
    variables = frozenset(filter(None, named))
    with_keys = [
        layer.origin
        for layer in settings.layers
        if layer.kind == "file" and any(each.api_key for each in layer.values.get("providers", {}).values())
    ]
    policy = Policy(
        workspace=settings.workspace,
        home=os.path.realpath(os.path.expanduser("~")),
        allow_read=real(*settings.allow_read),
        allow_write=real(*settings.allow_write),
        own_secrets=real(places.config_file(), *with_keys),
        own_files=real(
            places.config_dir(), places.state_dir(), places.data_dir(), settings.config, settings.session
        ),
        key_variables=variables,
        pass_env=settings.env,
        sandbox=settings.sandbox,
        allow_net=settings.allow_net,
        allow_hosts=settings.allow_host,
        allow_domains=settings.allow_domains,
        block_domains=settings.block_domains,
        url_rate=settings.url_rate,
        query_rate=settings.query_rate,
        query_length=settings.query_length,
    )
    keys = [*(os.environ.get(name, "") for name in variables), *(each.api_key or "" for each in entries)]
    return Guard(policy, Redactor(keys, os.environ))


class RunServices:
    def __init__(self, settings: Settings, guard: Guard) -> None:
        self._settings, self._guard = settings, guard
        self.nushell = Nushell(settings.plugin, settings.include_path, settings.nu_config)

    @cached_property
    def web(self) -> Web:
        from yoke_py.guard.web import GuardedWeb

        search = self._settings.web_search
        return GuardedWeb(self._guard, search.backend, search.url)

    @cached_property
    def memory(self) -> Memory:
        from yoke_py.extensions.memory import MemoryFile

        return MemoryFile(f"{places.data_dir()}/memory.json")

    @cached_property
    def shell(self) -> "Shell":
        from yoke_py.guard.sandbox import Shell

        return Shell(self._guard)

    def close(self) -> None:
        if "shell" in vars(self):
            self.shell.close()
