"""Every option, declared once. A field here is a flag, a `YOKER_*` variable, a file key and a keyword."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

from yoke_py.provider.request import Api, Thinking
from yoke_py.stream.messages import Json

Count = Annotated[int, Meta(ge=1)]
Times = Annotated[int, Meta(ge=0)]
Amount = Annotated[float, Meta(gt=0, le=1e9)]
Rate = Annotated[float, Meta(ge=0)]
Names = tuple[str, ...]
Untrusted = Literal["no", "free", "inside", "lower", "fewer", "more"]


class Option:
    """`untrusted` is what a repository may do with it before `yoker trust`: nothing, anything, name a path
    inside itself, lower it, or give fewer or more names than the user's own settings do.
    """

    def __init__(
        self,
        group: str,
        metavar: str,
        help: str,
        *,
        aliases: Names = (),
        where: Literal["anywhere", "flag", "file"] = "anywhere",
        untrusted: Untrusted = "no",
        path: Literal["no", "always", "if_there", "after_at"] = "no",
        commas: bool = False,
    ) -> None:
        self.group, self.metavar, self.help, self.aliases = group, metavar, help, aliases
        self.where, self.untrusted, self.path, self.commas = where, untrusted, path, commas


class ProviderEntry(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    base_url: str | None = None
    api: Api | None = None
    key_env: str | None = None
    api_key: str | None = None
    params: Json = {}
    context_window: Count | None = None


class PriceEntry(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """US dollars for a million tokens. Cached tokens cost as much as other input unless given."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


class SearchEntry(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    backend: Literal["ollama", "searxng"] | None = None
    url: str | None = None


class Layer(Struct, frozen=True):
    """The values that one source gave. A `job` is a line of a batch, and so not the user's own word."""

    kind: Literal["flag", "job", "variable", "file"]
    origin: str
    values: dict[str, Any]


MODEL, PROMPT, PIPE, TOOLS, GUARD, LIMITS, CONFIG = GROUPS = (
    "Model",
    "Prompt",
    "Input and output",
    "Tools",
    "Permissions",
    "Limits and checks",
    "Configuration",
)


class Settings(Struct, frozen=True, kw_only=True):
    workspace: str
    layers: tuple[Layer, ...] = ()
    """Strongest first."""
    project_dir: str | None = None
    """The repository's `.yoker`, if it has one."""
    trusted: bool = False

    model: Annotated[
        str | None, Option(MODEL, "[PROVIDER/]MODEL", "The model. `embedded` needs no key.", aliases=("-m",))
    ] = None
    provider: Annotated[
        str | None,
        Option(MODEL, "NAME", "The provider; --model is then taken whole. Alone, lists its models."),
    ] = None
    base_url: Annotated[str | None, Option(MODEL, "URL", "The endpoint.", aliases=("--base_url",))] = None
    api: Annotated[Api | None, Option(MODEL, "NAME", f"The wire protocol: {', '.join(get_args(Api))}.")] = (
        None
    )
    key_env: Annotated[str | None, Option(MODEL, "VAR", "The variable that holds the key.")] = None
    thinking: Annotated[
        Thinking,
        Option(MODEL, "LEVEL", f"How hard to think: {', '.join(get_args(Thinking))}.", untrusted="free"),
    ] = "default"
    temperature: Annotated[
        Rate | None, Option(MODEL, "NUMBER", "Sampling temperature.", untrusted="free")
    ] = None
    max_tokens: Annotated[
        Count | None, Option(MODEL, "N", "The most tokens in one reply.", untrusted="lower")
    ] = None
    param: Annotated[
        Json, Option(MODEL, "KEY=JSON", "Set a field of the request body; null takes one out. Repeatable.")
    ] = {}
    context_window: Annotated[
        Count | None, Option(MODEL, "TOKENS", "The model's window; near it, older steps are summarised.")
    ] = None

    system: Annotated[
        str | None,
        Option(
            PROMPT,
            "TEXT",
            "Replace the system prompt. @FILE reads a file.",
            aliases=("-s",),
            untrusted="inside",
            path="after_at",
        ),
    ] = None
    file: Annotated[
        Names,
        Option(
            PROMPT,
            "PATH",
            "Attach a text file or an image. Repeatable.",
            aliases=("-f",),
            untrusted="inside",
            path="always",
        ),
    ] = ()
    agent: Annotated[
        str | None, Option(PROMPT, "NAME|PATH", "Run under an agent definition.", path="if_there")
    ] = None
    skills: Annotated[
        Names,
        Option(PROMPT, "DIR[,DIR]", "Load skills from here.", untrusted="inside", path="always", commas=True),
    ] = ()
    skill: Annotated[
        Names, Option(PROMPT, "NAME", "Give the model this skill up front.", untrusted="free", commas=True)
    ] = ()
    plan: Annotated[bool, Option(PROMPT, "", "Ask for a plan, with read-only tools.", where="flag")] = False
    identity_file: Annotated[
        str | None,
        Option(
            PROMPT, "FILE", "Stands in for the base prompt.", where="file", untrusted="inside", path="always"
        ),
    ] = None

    input: Annotated[
        Literal["auto", "context", "text", "none"],
        Option(PIPE, "KIND", "How to take stdin: auto, context, text or none. -n is none."),
    ] = "auto"
    output: Annotated[
        Literal["jsonl", "context", "text", "pretty"] | None,
        Option(
            PIPE, "FORMAT", "jsonl, context, text or pretty. Default: pretty on a terminal.", aliases=("-o",)
        ),
    ] = None
    session: Annotated[
        str | None, Option(PIPE, "FILE", "Read the context from FILE, and append to it.", path="always")
    ] = None
    resume: Annotated[bool, Option(PIPE, "", "Use this directory's own session file.", aliases=("-c",))] = (
        False
    )
    rewind: Annotated[
        Count | None, Option(PIPE, "[=N]", "Answer the last prompt, or the Nth-last, again.", where="flag")
    ] = None
    dry_run: Annotated[bool, Option(PIPE, "", "Print the first request, and send nothing.", where="flag")] = (
        False
    )
    no_thinking: Annotated[bool, Option(PIPE, "", "Hide thinking in pretty output.", untrusted="free")] = (
        False
    )
    quiet: Annotated[bool, Option(PIPE, "", "Only errors on stderr.", aliases=("-q",))] = False
    verbose: Annotated[
        bool, Option(PIPE, "", "Log requests and guard decisions on stderr.", aliases=("-v",))
    ] = False

    tools: Annotated[
        Names,
        Option(
            TOOLS,
            "LIST",
            "Tools and groups (readonly, files, code, web, memory, all, none); -NAME removes one.",
            untrusted="fewer",
            commas=True,
        ),
    ] = ("readonly",)
    with_: Annotated[
        Names,
        Option(TOOLS, "FILE|PACKAGE", "Load a plugin and grant its tools. Repeatable.", path="if_there"),
    ] = ()
    mcp: Annotated[
        Names, Option(TOOLS, "FILE", "Start the MCP servers in this JSON file. Repeatable.", path="always")
    ] = ()
    ask: Annotated[
        Names,
        Option(
            TOOLS,
            "LIST",
            "Ask before these tools run; with no terminal, exit 5.",
            untrusted="more",
            commas=True,
        ),
    ] = ()
    approve: Annotated[bool, Option(TOOLS, "", "Run the calls that the session waits on.", where="flag")] = (
        False
    )
    deny: Annotated[
        str | None, Option(TOOLS, "REASON", "Refuse the calls that the session waits on.", where="flag")
    ] = None
    plugin: Annotated[
        Names, Option(TOOLS, "PATH", "A Nushell plugin for nu. Repeatable.", path="always")
    ] = ()
    include_path: Annotated[
        Names, Option(TOOLS, "DIR", "A Nushell module directory. Repeatable.", aliases=("-I",), path="always")
    ] = ()
    nu_config: Annotated[
        str | None, Option(TOOLS, "FILE", "A Nushell script to run before each nu call.", path="always")
    ] = None
    plugins: Annotated[
        dict[str, str | bool],
        Option(
            TOOLS, "TABLE", 'Plugins to load: `package = true`, or `namespace = "file.py"`.', where="file"
        ),
    ] = {}
    web_search: Annotated[
        SearchEntry,
        Option(
            TOOLS,
            "TABLE",
            "Search for providers with none: `backend` (ollama, searxng), `url`.",
            where="file",
        ),
    ] = SearchEntry()

    allow_read: Annotated[
        Names, Option(GUARD, "PATH", "Let tools read this, even if hidden. Repeatable.", path="always")
    ] = ()
    allow_write: Annotated[
        Names, Option(GUARD, "PATH", "Let tools change this, even if protected. Repeatable.", path="always")
    ] = ()
    allow_net: Annotated[bool, Option(GUARD, "", "Let the shell use the network.")] = False
    allow_host: Annotated[
        Names, Option(GUARD, "HOST", "Let web tools reach this private host. Repeatable.", commas=True)
    ] = ()
    env: Annotated[
        Names,
        Option(GUARD, "NAME", "Pass this secret-looking variable to commands. Repeatable.", commas=True),
    ] = ()
    sandbox: Annotated[
        Literal["auto", "bubblewrap", "landlock", "seatbelt", "off"],
        Option(GUARD, "KIND", "auto, bubblewrap, landlock, seatbelt or off."),
    ] = "auto"
    allow_domains: Annotated[
        Names, Option(GUARD, "LIST", "If set, web tools reach only these domains.", where="file", commas=True)
    ] = ()
    block_domains: Annotated[
        Names,
        Option(
            GUARD, "LIST", "Domains that web tools never reach.", where="file", untrusted="more", commas=True
        ),
    ] = ()
    url_rate: Annotated[Count, Option(GUARD, "N", "Fetches a minute.", where="file", untrusted="lower")] = 60
    query_rate: Annotated[
        Count, Option(GUARD, "N", "Searches a minute.", where="file", untrusted="lower")
    ] = 30
    query_length: Annotated[
        Count, Option(GUARD, "N", "Characters in a search query.", where="file", untrusted="lower")
    ] = 500

    max_turns: Annotated[
        Count | Literal["unlimited"],
        Option(LIMITS, "N|unlimited", "The most model calls.", untrusted="lower"),
    ] = 50
    timeout: Annotated[Amount | None, Option(LIMITS, "SECONDS", "For the whole turn.", untrusted="lower")] = (
        None
    )
    max_total_tokens: Annotated[
        Count | None, Option(LIMITS, "N", "Stop once the turn has used this many.", untrusted="lower")
    ] = None
    max_cost: Annotated[
        Amount | None, Option(LIMITS, "USD", "Stop once the turn has cost this much.", untrusted="lower")
    ] = None
    retries: Annotated[
        Times, Option(LIMITS, "N", "Times to send a request again after a fault.", untrusted="lower")
    ] = 4
    idle_timeout: Annotated[
        Amount, Option(LIMITS, "SECONDS", "How long a provider may stay silent.", untrusted="lower")
    ] = 600
    tool_timeout: Annotated[Amount, Option(LIMITS, "SECONDS", "For one tool call.", untrusted="lower")] = 120
    schema: Annotated[
        str | Json | None,
        Option(
            LIMITS, "FILE|JSON", "The answer must fit this JSON Schema.", untrusted="inside", path="if_there"
        ),
    ] = None
    check: Annotated[
        str | None, Option(LIMITS, "COMMAND", "The turn is done only when this passes, in the sandbox.")
    ] = None
    max_checks: Annotated[
        Times, Option(LIMITS, "N", "Times that a failed check goes back to the model.", untrusted="lower")
    ] = 3

    config: Annotated[
        str | None, Option(CONFIG, "FILE", "A trusted settings file.", where="flag", path="always")
    ] = None
    no_project: Annotated[
        bool, Option(CONFIG, "", "Ignore the repository's yoker.toml, .yoker/ and AGENTS.md.")
    ] = False
    providers: Annotated[
        dict[str, ProviderEntry],
        Option(
            CONFIG,
            "TABLE",
            "`[providers.NAME]`: `base_url`, `api`, `key_env` or `api_key`, `params`, `context_window`.",
            where="file",
        ),
    ] = {}
    prices: Annotated[
        dict[str, PriceEntry],
        Option(
            CONFIG,
            "TABLE",
            '`[prices."MODEL"]`: `input`, `output`, `cache_read`, `cache_write`, in USD a million tokens.',
            where="file",
        ),
    ] = {}

    def layer_of(self, name: str) -> Layer | None:
        """The source of a value, or None for a default."""
        return next((layer for layer in self.layers if name in layer.values), None)

    def price_entry(self, provider: str, model: str) -> PriceEntry | None:
        return self.prices.get(f"{provider}/{model}") or self.prices.get(model)

    def is_flag(self, name: str) -> bool:
        layer = self.layer_of(name)
        return layer is not None and layer.kind == "flag"


OPTIONS: dict[str, tuple[Any, Option]] = {
    name: (hint, hint.__metadata__[-1])
    for name, hint in Settings.__annotations__.items()
    if hasattr(hint, "__metadata__")
}
"""Each option's type and declaration, by field name."""
DEFAULTS = Settings(workspace="")


def key(name: str) -> str:
    return name.removesuffix("_")


def flag(name: str) -> str:
    return "--" + key(name).replace("_", "-")


def variable(name: str) -> str:
    return "YOKER_" + key(name).upper()
