"""Puts the parts of one turn together, for the top agent and for its subagents alike."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct, field

from yoke_py.agent.choice import choose
from yoke_py.agent.extras import Extras
from yoke_py.agent.grants import Grant
from yoke_py.agent.services import RunServices
from yoke_py.errors import UsageError
from yoke_py.guard.gate import Guard
from yoke_py.http import Transport
from yoke_py.provider.request import Provider, Request, Tuning
from yoke_py.providers.connect import connect, started
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Said
from yoke_py.stream.observations import Emit
from yoke_py.stream.spending import Spent
from yoke_py.tools import catalog
from yoke_py.turn.checks import Checks, Condition
from yoke_py.turn.compaction import Compactor
from yoke_py.turn.dispatch import Approver, Dispatch
from yoke_py.turn.limits import Budget, Price
from yoke_py.turn.loop import Turn
from yoke_py.turn.model import Backoff, Model
from yoke_py.turn.transcript import Transcript


class Workbench(Struct):
    """What all the turns of one process share."""

    guard: Guard
    services: RunServices
    extras: Extras
    notice: Callable[[str], None]
    provider: Provider | None = None
    """Stands in for whatever model the settings name."""
    transport: Transport = field(default_factory=Transport)
    backoffs: dict[tuple[str, str | None], Backoff] = field(default_factory=lambda: defaultdict(Backoff))


class Chosen(Struct, frozen=True):
    provider: Provider
    window: int | None
    price: Price | None


async def choose_model(
    bench: Workbench, settings: Settings, defined: str | None, said: Sequence[Said]
) -> Chosen:
    provider, window = bench.provider, settings.context_window
    if not provider:
        choice = await choose(settings, defined, said, bench.transport, bench.notice)
        endpoint = choice.endpoint
        if not settings.dry_run:
            endpoint = await started(endpoint, download=not choice.from_session)
        provider, window = connect(endpoint, bench.transport, settings.idle_timeout), endpoint.window
    if settings.max_cost is None:
        return Chosen(provider, window, None)
    from yoke_py.agent.pricing import price

    who = provider.identity
    if not (known := price(settings, who.provider, who.model)):
        raise UsageError(
            f'--max-cost needs a price for {who.provider}/{who.model}: set input and output under [prices."'
            f'{who.model}"] in your configuration, or use --max-total-tokens',
            code="unknown_price",
        )
    return Chosen(provider, window, known)


class Assembly(Struct):
    bench: Workbench
    settings: Settings
    chosen: Chosen
    grant: Grant
    budget: Budget
    emit: Emit
    approver: Approver | None
    lineage: tuple[str, ...] = ()
    """The names of the subagents that lead here."""

    def turn(self, system: str, transcript: Transcript, conditions: Sequence[Condition] = ()) -> Turn:
        settings, bench = self.settings, self.bench
        loaded = [tool.name for tool in bench.extras.tools]
        tools = Dispatch(
            tools={tool.wire_name: tool for tool in self.grant.tools},
            guard=bench.guard,
            services=bench.services,
            spawn=self._spawn,
            transcript=transcript,
            emit=self.emit,
            timeout=settings.tool_timeout,
            grant_flag=catalog.grant_flag,
            ask=catalog.to_ask(settings.ask, loaded),
            approver=self.approver,
        )
        checks = Checks(conditions, settings.max_checks, transcript, self.emit)
        return Turn(transcript, self.compactor(system, transcript), tools, checks, self.budget, self.emit)

    def compactor(self, system: str, transcript: Transcript) -> Compactor:
        settings, who = self.settings, self.chosen.provider.identity
        tuning = Tuning(settings.thinking, settings.temperature, settings.max_tokens, settings.param)
        model = Model(
            provider=self.chosen.provider,
            template=Request(system, [], self.grant.tools, self.grant.own_search, tuning),
            emit=self.emit,
            budget=self.budget,
            redact=self.bench.guard.redact,
            retries=settings.retries,
            price=self.chosen.price,
            tools_optional=settings.layer_of("tools") is None
            and all(tool.name == "skill" for tool in self.bench.extras.tools),
            backoff=self.bench.backoffs[who.provider, who.custom_url],
        )
        look_up = None if who.custom_url else partial(_window, who.provider, who.model)
        return Compactor(model, transcript, self.chosen.window, look_up)

    async def _spawn(self, spent: list[Spent], prompt: str, name: str | None) -> str:
        from yoke_py.agent.subagents import run_subagent

        return await run_subagent(self, spent, prompt, name)


def _window(provider: str, model: str) -> int | None:
    from yoke_py.providers.prices import window_of

    return window_of(provider, model)
