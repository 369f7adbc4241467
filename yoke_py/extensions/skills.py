"""Skills, and the tool that loads one."""

import os
from collections.abc import Mapping
from typing import Annotated

from yoke_py.extensions.files import read_text
from yoke_py.extensions.front_matter import parse
from yoke_py.extensions.kinds import Skill, named, qualified
from yoke_py.tool.function import Tool, from_function, tool
from yoke_py.tool.markers import Text

MAIN_FILE = "SKILL.md"


def read_skill(path: str, namespace: str, bundle: str | None) -> Skill:
    """`bundle` is the skill's own directory, resolved, if it has one. Raises ValueError."""
    document = parse(read_text(path))
    if not (document.body or document.description):
        raise ValueError("it is empty")
    default = os.path.basename(os.path.dirname(path) if bundle else path[:-3])
    name = qualified(namespace, document.line("name") or default)
    # First, as a long body is cut at its end.
    place = f" It is {bundle}/{MAIN_FILE}, and the paths in it start from that directory." if bundle else ""

    def text(arguments: str) -> str:
        body = document.body.replace("$ARGUMENTS", arguments) or document.description
        rest = f"\n\nArguments: {arguments}" if arguments and "$ARGUMENTS" not in document.body else ""
        return f"Follow the skill {name}.{place}\n\n{body}{rest}"

    return Skill(name, document.description, text)


def skill_tool(skills: Mapping[str, Skill]) -> Tool:
    @tool(read_only=True)
    async def skill(
        name: Annotated[str, Text("From the list of skills")],
        args: Annotated[str, Text("What to apply it to")] = "",
    ) -> str:
        """Load a skill's instructions."""
        return named(name, skills, "skill").text(args)

    return from_function(skill)
