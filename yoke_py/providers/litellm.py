"""The long tail of providers, through LiteLLM, which takes and gives Chat Completions."""

import os
from functools import cache
from importlib.util import find_spec
from typing import Any

from yoke_py.errors import ContextOverflow, ProviderError, YokerError, missing_extra
from yoke_py.provider.draft import Draft
from yoke_py.provider.request import Identity, Request
from yoke_py.providers import openai_chat
from yoke_py.providers.endpoint import Endpoint
from yoke_py.providers.events import cut_short
from yoke_py.providers.failures import from_response
from yoke_py.providers.remote import with_params
from yoke_py.stream.messages import Json
from yoke_py.tool.threads import in_thread

_CACHE_ON_REQUEST = ("anthropic/", "bedrock/", "vertex_ai/", "azure_ai/")


class LiteLLM:
    def __init__(self, endpoint: Endpoint, idle_timeout: float) -> None:
        if not find_spec("litellm"):
            raise missing_extra("litellm")
        self._endpoint, self._idle_timeout = endpoint, idle_timeout
        self.identity = Identity(
            provider="litellm", model=endpoint.model, api="openai-chat", custom_url=endpoint.custom_url
        )

    def searches(self, beside_tools: bool) -> bool:
        return False

    def describe(self, request: Request) -> tuple[str, Json]:
        endpoint = self._endpoint
        body = openai_chat.call(endpoint, request).body
        if "claude" in endpoint.model and endpoint.model.startswith(_CACHE_ON_REQUEST):
            marks: list[Json] = [{"role": "system"}, {"index": -1}]
            body["cache_control_injection_points"] = [{"location": "message"} | mark for mark in marks]
        return f"litellm:{endpoint.model}", with_params(body, endpoint, request)

    async def reply(self, request: Request, draft: Draft) -> None:
        litellm, endpoint = await in_thread(_imported), self._endpoint
        ours = {"api_base": endpoint.base_url or None, "api_key": endpoint.key, "timeout": self._idle_timeout}
        reader = openai_chat.Reader(endpoint, draft)
        try:
            # Retrying is the turn's job.
            stream = await litellm.acompletion(**ours | {"max_retries": 0} | self.describe(request)[1])
            async for chunk in stream:
                reader.feed(chunk.model_dump_json(exclude_none=True, warnings=False).encode())
                draft.flush()
        except YokerError:
            raise
        except Exception as error:
            raise self._as_ours(litellm, error) from error
        reader.end()
        # LiteLLM makes up a finish reason for a stream that just stops, but keeps the one it was sent.
        sent = getattr(stream, "received_finish_reason", True) or getattr(
            stream, "intermittent_finish_reason", None
        )
        if draft.finish is None or not sent:
            raise cut_short()

    def _as_ours(self, litellm: Any, error: Exception) -> YokerError:
        text = str(error).partition("Traceback (most recent")[0]
        if isinstance(error, litellm.ContextWindowExceededError):
            return ContextOverflow(text)
        if not isinstance(status := getattr(error, "status_code", None), int):
            return ProviderError(f"litellm: {text}")
        headers = getattr(error, "litellm_response_headers", None) or {}
        return from_response(self._endpoint, status, headers, text.encode(errors="replace"))


async def known_models() -> list[Json]:
    costs = (await in_thread(_imported)).model_cost
    return [
        {
            "id": name,
            "max_input_tokens": facts.get("max_input_tokens"),
            "pricing": {
                "prompt": facts.get("input_cost_per_token"),
                "completion": facts.get("output_cost_per_token"),
            },
        }
        for name, facts in costs.items()
        if facts.get("mode") == "chat"
    ]


@cache
def _imported() -> Any:
    # Without these it loads `.env` from the working directory, and fetches a price list.
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    try:
        import litellm
    except ImportError:
        raise missing_extra("litellm") from None
    # `modify_params` lets it mend a history for Anthropic and Bedrock, whose signed thinking we do not keep.
    vars(litellm).update(suppress_debug_info=True, telemetry=False, modify_params=True)
    return litellm
