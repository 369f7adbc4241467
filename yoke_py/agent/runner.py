"""Runs turns: from settings and a context to a stream of lines and one outcome."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from yoke_py.agent import prompts
from yoke_py.agent.assembly import Workbench
from yoke_py.agent.extras import load_extras
from yoke_py.agent.run import Outcome, Run
from yoke_py.agent.services import RunServices, guard_for
from yoke_py.provider.request import Provider
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import UserMessage
from yoke_py.stream.observations import Emit
from yoke_py.stream.reader import Context
from yoke_py.tool.function import Tool
from yoke_py.turn.dispatch import Approver

if TYPE_CHECKING:
    from pydantic import TypeAdapter

log = logging.getLogger("yoke_py")


class Runner(Struct):
    """Holds connections, plugins and servers for any number of turns, one after another or side by side."""

    settings: Settings
    bench: Workbench

    def prompt(self, words: str, piped: str = "", files: Sequence[str] = ()) -> UserMessage | None:
        return prompts.user_message(words, piped, files, self.bench.guard)

    async def turn(
        self,
        context: Context,
        prompt: UserMessage | None,
        emit: Emit,
        *,
        settings: Settings | None = None,
        approver: Approver | None = None,
        answer_type: "TypeAdapter[Any] | None" = None,
    ) -> Outcome:
        """Every ending is an outcome, and is emitted too. Only cancellation is raised, after that.

        Cancel with `task.cancel(error)` to name the ending. `settings` may differ from the runner's in
        anything but permissions and what is loaded.
        """
        return await Run(self.bench, settings or self.settings, emit, approver).turn(
            context, prompt, answer_type
        )

    async def compact(
        self, context: Context, emit: Emit, *, settings: Settings | None = None, reuse: bool = False
    ) -> Outcome:
        """Summarise all but the last step, or with `reuse` make do with a summary that is already there.

        With a session file, the summary is appended to it.
        """
        return await Run(self.bench, settings or self.settings, emit, None).compact(context, reuse)


@asynccontextmanager
async def open_runner(
    settings: Settings,
    *,
    notice: Callable[[str], None] = log.info,
    tools: Sequence[Tool] = (),
    provider: Provider | None = None,
) -> AsyncIterator[Runner]:
    """Raises UsageError. `notice` gets remarks for a person; `tools` are granted beside the settings' own."""
    guard = guard_for(settings)
    services = RunServices(settings, guard)
    async with AsyncExitStack() as stack:
        stack.callback(services.close)
        extras = await load_extras(settings, guard, stack)
        extras.tools += tools
        guard.policy = replace(guard.policy, skill_dirs=tuple(extras.skill_dirs))
        bench = Workbench(guard, services, extras, notice, provider)
        stack.push_async_callback(bench.transport.aclose)
        yield Runner(settings, bench)
