"""The vendors. Each is one row, with its quirks as fields; none is ever guessed from a URL."""

from typing import Literal

from msgspec import Struct

from yoke_py.provider.request import Api


class Vendor(Struct, frozen=True):
    name: str
    api: Api
    base_url: str
    key_env: str | None = None
    default_model: str | None = None
    prefixes: tuple[str, ...] = ()
    """How its model ids begin, so that a bare id implies the vendor."""
    url_env: str | None = None
    key_optional: bool = False
    general_key: bool = False
    """The variable has other uses, so its being set is no wish to talk to this vendor."""
    api_elsewhere: Api | None = None
    """The protocol to speak at any base URL but its own."""
    openai_path: str = ""
    """Where it serves OpenAI's protocols, beside its own."""
    search_api: Api | None = None
    """The protocol over which it searches the web itself."""
    efforts: str = "none low medium high"
    """The reasoning efforts that its models take, where nothing is known of the model itself."""
    plain_responses: bool = False
    """Its Responses refuse the fields that only OpenAI's need, and want each model's maker named."""
    # The rest are quirks of Chat Completions.
    call_id: str = ".+"
    max_tokens_field: str = "max_tokens"
    usage_option: bool = True
    """Takes `stream_options.include_usage`."""
    reasoning_back: Literal["never", "own", "always", "chunks"] = "own"
    """Whether `reasoning_content` goes back if the model wrote it, or always. `chunks` go in the content."""
    thinking_style: Literal["effort", "reasoning", "switch_and_effort", "enable"] = "effort"
    switch_only: tuple[str, ...] = ()
    """How the ids begin of its older models, which take `thinking` on or off, and no effort."""
    user_after_tool: bool = True
    output_has_thinking: bool = True
    cache_mark_for: tuple[str, ...] = ()
    """How the ids begin of the models whose prompts are cached only on request."""


def _chat(name: str, base_url: str, key_env: str, default_model: str | None, **quirks: object) -> Vendor:
    return Vendor(name, "openai-chat", base_url, key_env, default_model, **quirks)  # type: ignore[arg-type]


VENDORS = {
    vendor.name: vendor
    for vendor in [
        Vendor(
            "anthropic",
            "anthropic",
            "https://api.anthropic.com",
            "ANTHROPIC_API_KEY",
            "claude-sonnet-5-6",
            ("claude-",),
            "ANTHROPIC_BASE_URL",
            search_api="anthropic",
            openai_path="/v1",
        ),
        Vendor(
            "openai",
            "openai-responses",
            "https://api.openai.com/v1",
            "OPENAI_API_KEY",
            "gpt-6-luna",
            ("gpt-", "chatgpt-", "o1", "o3", "o4"),
            "OPENAI_BASE_URL",
            api_elsewhere="openai-chat",
            search_api="openai-responses",
            call_id=".{1,40}",
            max_tokens_field="max_completion_tokens",
        ),
        Vendor(
            "gemini",
            "gemini",
            "https://generativelanguage.googleapis.com",
            "GEMINI_API_KEY",
            "gemini-4-neon",
            ("gemini-",),
            openai_path="/v1beta/openai",
        ),
        Vendor(
            "ollama",
            "ollama",
            "http://localhost:11434",
            "OLLAMA_API_KEY",
            url_env="OLLAMA_HOST",
            openai_path="/v1",
            key_optional=True,
        ),
        _chat(
            "deepseek",
            "https://api.deepseek.com/v1",
            "DEEPSEEK_API_KEY",
            "deepseek-flash",
            reasoning_back="always",
            thinking_style="switch_and_effort",
        ),
        _chat(
            "mistral",
            "https://api.mistral.ai/v1",
            "MISTRAL_API_KEY",
            "mistral-large-latest",
            call_id="[A-Za-z0-9]{9}",
            usage_option=False,
            reasoning_back="chunks",
            user_after_tool=False,
            efforts="none high",
        ),
        _chat(
            "groq",
            "https://api.groq.com/openai/v1",
            "GROQ_API_KEY",
            "openai/gpt-oss-120b",
            reasoning_back="never",
        ),
        _chat(
            "xai",
            "https://api.x.ai/v1",
            "XAI_API_KEY",
            "grok-4.7",
            search_api="openai-responses",
            output_has_thinking=False,
        ),
        Vendor(
            "perplexity",
            "openai-responses",
            "https://api.perplexity.ai/v1",
            "PERPLEXITY_API_KEY",
            "sonar",
            api_elsewhere="openai-chat",
            search_api="openai-responses",
            plain_responses=True,
        ),
        _chat("together", "https://api.together.xyz/v1", "TOGETHER_API_KEY", "zai-org/GLM-5.3"),
        _chat(
            "fireworks",
            "https://api.fireworks.ai/inference/v1",
            "FIREWORKS_API_KEY",
            "accounts/fireworks/models/glm-5p3",
        ),
        _chat(
            "cerebras",
            "https://api.cerebras.ai/v1",
            "CEREBRAS_API_KEY",
            "gpt-oss-120b",
            reasoning_back="never",
        ),
        _chat(
            "cohere",
            "https://api.cohere.com/compatibility/v1",
            "COHERE_API_KEY",
            "command-a-plus-05-2026",
            usage_option=False,
            efforts="none high",
        ),
        _chat(
            "openrouter",
            "https://openrouter.ai/api/v1",
            "OPENROUTER_API_KEY",
            "openrouter/auto",
            thinking_style="reasoning",
            cache_mark_for=("anthropic/", "~anthropic/"),
        ),
        _chat(
            "qwen",
            "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
            "QWEN_API_KEY",
            "qwen3.7-plus",
            thinking_style="enable",
        ),
        _chat("sambanova", "https://api.sambanova.ai/v1", "SAMBANOVA_API_KEY", "gpt-oss-120b"),
        _chat(
            "zai",
            "https://open.bigmodel.cn/api/paas/v4",
            "Z_AI_API_KEY",
            "glm-5.3",
            efforts="low high",
            switch_only=("glm-4", "glm-5-", "glm-5v", "glm-5.1", "glm-5.2"),
        ),
        _chat(
            "moonshot",
            "https://api.moonshot.ai/v1",
            "MOONSHOT_API_KEY",
            "kimi-k3",
            reasoning_back="always",
            efforts="low high",
            switch_only=("kimi-k2", "moonshot-"),
        ),
        _chat(
            "huggingface",
            "https://router.huggingface.co/v1",
            "HF_TOKEN",
            "openai/gpt-oss-120b",
            general_key=True,
        ),
        Vendor("embedded", "openai-chat", "", default_model="default", key_optional=True),
        Vendor("litellm", "openai-chat", "", key_optional=True),
    ]
}
ALIASES = {"google": "gemini"}
BY_API: dict[str, str] = {"anthropic": "anthropic", "gemini": "gemini", "ollama": "ollama"}
"""Whose manners a bare `--base-url` gets. With any other protocol, OpenAI's."""
