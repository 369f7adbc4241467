"""A subagent: a fresh context, with at most its parent's tools, under its parent's guard and budget."""

from msgspec.structs import replace

from yoke_py.agent import grants, prompts
from yoke_py.agent.assembly import Assembly, choose_model
from yoke_py.agent.choice import switch
from yoke_py.agent.vendors import vendors
from yoke_py.errors import Refused, ToolError
from yoke_py.extensions.kinds import named
from yoke_py.settings.layers import with_options
from yoke_py.settings.options import Settings
from yoke_py.stream.messages import Message, TextBlock, ToolCall, UserMessage, now
from yoke_py.stream.observations import Line
from yoke_py.stream.spending import Spent, spending
from yoke_py.turn.transcript import Transcript

MAX_DEPTH = 3


async def run_subagent(parent: Assembly, spent: list[Spent], prompt: str, name: str | None) -> str:
    if len(parent.lineage) >= MAX_DEPTH:
        raise Refused(f"Subagents nest at most {MAX_DEPTH} deep. Do this yourself.")
    if not prompt.strip():
        raise ToolError("Give the subagent a prompt.")
    bench, settings, extras = parent.bench, parent.settings, parent.bench.extras
    definition = named(name, extras.agents, "agent") if name else None
    label = definition.name if definition else "agent"

    def emit(*lines: Line) -> None:
        observations = [line for line in lines if not isinstance(line, Message)]
        parent.emit(*(replace(o, agent=f"{label}/{o.agent}" if o.agent else label) for o in observations))

    chosen, names = parent.chosen, parent.grant.names
    if definition:
        emit(*definition.warnings)
        names = grants.defined(definition, names, [tool.name for tool in extras.tools], emit, narrow=True)
        if definition.model:
            chosen = await choose_model(bench, _with_model(parent, definition.model), None, ())
    lineage = (*parent.lineage, label)
    names = [each for each in names if each != "agent" or len(lineage) < MAX_DEPTH]
    grant = await grants.grant(names, settings, extras, bench.services, chosen.provider)
    child = replace(
        parent, chosen=chosen, grant=grant, emit=emit, approver=parent.approver or _nobody, lineage=lineage
    )
    system = (definition and definition.prompt) or prompts.new_system(settings, bench.guard, {})
    transcript = Transcript([UserMessage([TextBlock(prompt)], now())], emit)
    try:
        return await child.turn(
            prompts.with_skills(system, extras.skills if "skill" in names else {}), transcript
        ).run()
    finally:
        spent += spending(transcript.said)


def _with_model(parent: Assembly, model: str) -> Settings:
    settings = parent.settings
    current = vendors(settings).get(parent.chosen.provider.identity.provider)
    return with_options(settings, switch(settings, current, model))


async def _nobody(call: ToolCall) -> bool:
    """A subagent's context is not in the session, so it cannot pause and be continued."""
    raise Refused(f"{call.name} needs approval, which a subagent cannot wait for. Leave it to your caller.")
