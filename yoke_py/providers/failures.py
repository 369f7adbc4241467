"""A provider's error, in whatever shape it came, as one of ours."""

import re
from collections.abc import Mapping
from typing import Any

from yoke_py.errors import (
    ContextOverflow,
    MalformedCall,
    ProviderError,
    StateRejected,
    ToolsUnsupported,
    Unavailable,
    YokerError,
)
from yoke_py.providers.endpoint import Endpoint
from yoke_py.stream.values import loads, mended

_BAD_KEY = r"api.key not valid|api_key_invalid|(incorrect|invalid|wrong).api.key|authentication_error"
_QUOTA = (
    r"insufficient.(quota|balance|credits)|credit balance|billing_hard_limit|spend(ing)? (limit|cap)|perday"
    r"|exceeded_current_quota|余额不足"
)
_OVERFLOW = (
    r"context.(length|window|size)|prompt is too long|input is too long|too many tokens|request_too_large"
    r"|exceeds the maximum number of tokens|maximum prompt length|reduce the length|range of input length"
    r"|exceeded model token limit|prompt too long|prompt exceeds max length|prompt 超长"
    r"|maximum (model|allowed input) length|`inputs` tokens|prompt token count.{0,40}exceeds"
)
_MALFORMED = (
    r"tool_use_failed|failed to (parse|call).{0,20}(tool|function)|error parsing tool call"
    r"|output_parse_failed|failed to parse input at pos|not match the expected peg|malformed_function_call"
)
_STATE = (
    r"signature|encrypted.content|reasoning_(details|content)|(redacted_)?thinking`? block"
    r"|of type 'reasoning'|required 'reasoning' item|item with id"
    r"|encrypted_index|continuation.?token|server_tool_use|srvtoolu_|web_search_tool_result"
)
_NO_TOOLS = (
    r"(does not|doesn't) support (tools|tool.call|function.call)|no endpoints.{0,30}tool use"
    r"|(tool|function).calling`? is not (supported|enabled)|requires --(jinja|enable-auto-tool-choice)"
)
_NO_IMAGES = (
    r"unknown variant `image_url`|not a multimodal model|content must be a string|content\.type is invalid"
    r"|(not|n't|no endpoints found that) support (image|vision|multimodal)|required for image input"
    r"|image(_url'?| inputs?|s) (is|are) (not|only) (supported|enabled)"
)
_REFUSED_IN_STREAM = (
    r"invalid.?(prompt|request|argument|param|image|base64)|not.found|permission|inspection_failed"
    r"|content_filter|_policy|data_residency|image_(too|parse|file|media)|_image"
)
_ECHOES = ("input", "failed_generation")
_FIXES = [
    ("temperature", "leave out --temperature"),
    (r"max_?(output_?|completion_)?tokens", "set another --max-tokens"),
    ("thinking|effort|reasoning", "try another --thinking level, or none"),
    (r"image|vision|multimodal", "use a model that takes images"),
    (r"model.{0,80}(not found|not exist)|(invalid|unknown|not a valid) model", "see yoker models"),
]


def from_response(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: bytes) -> YokerError:
    try:
        error = loads(body)
    except ValueError:
        page = body.decode(errors="replace")
        title = re.search(r"(?is)<title>([^<]*)", page)
        error = title[1] if title else re.sub(r"<[^<>]*>", " ", page)
    if 300 <= status < 400:
        error = (
            f"it redirects to {headers.get('location')}, and a key never follows a redirect; set --base-url"
        )
    return _classified(endpoint, status, error, _retry_after(headers))


def unreachable(endpoint: Endpoint, error: Unavailable) -> YokerError:
    fix = "check --base-url, and that the server runs" if endpoint.custom else "check the network"
    if endpoint.vendor.name == "ollama":
        fix = "start it with `ollama serve`, or set OLLAMA_HOST"
    return Unavailable(f"{error}; {fix}", code=error.code)


def not_a_stream(endpoint: Endpoint, start: bytes) -> YokerError:
    """A 200 that holds a web page, say, or another protocol's answer."""
    shown = " ".join(start[:200].decode(errors="replace").split())
    said = f"{endpoint.vendor.name} answered with no {endpoint.api} stream: {shown!r}"
    return Unavailable(f"{said}; check --base-url and --api", code="broken_stream")


def from_event(endpoint: Endpoint, error: Any) -> YokerError:
    """An error inside a stream that began with 200."""
    error = mended(error)
    fields = error[0] if isinstance(error, list) and error else error
    while isinstance(fields, dict) and isinstance(fields.get("error"), dict):
        fields = fields["error"]
    fields = fields if isinstance(fields, dict) else {}
    codes = [str(fields.get(key)) for key in ("status_code", "code", "status")]
    status = next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), 0)
    return _classified(endpoint, status, error, None)


def _classified(endpoint: Endpoint, status: int, error: Any, retry_after: float | None) -> YokerError:
    whole = _telling(error).lower()
    said = " ".join(_message(error).split())[:600] or "no reason given"
    text = f"{endpoint.vendor.name} answered{f' {status}' if status else ''}: {said}"
    limited = status == 429 or (not status and re.search("rate.limit|resource_exhausted", whole))
    if re.search(_MALFORMED, whole):  # First, since Ollama quotes the call in its message.
        return MalformedCall(text)
    if status == 401 or re.search(_BAD_KEY, whole) or (status == 403 and not endpoint.key and "key" in whole):
        fix = f"check {endpoint.key_env}" if endpoint.key else f"set {endpoint.key_env or '--key-env'}"
        return ProviderError(f"{text}; {fix}", code="auth")
    if status == 402 or re.search(_QUOTA, whole):
        return ProviderError(f"{text}; add credit, or continue the session on another model", code="quota")
    if not limited and (status == 413 or re.search(_OVERFLOW, whole)):
        return ContextOverflow(text)
    if re.search(_NO_TOOLS, whole):
        return ToolsUnsupported(f"{text}; use --tools none")
    if re.search(_NO_IMAGES, whole):
        return ProviderError(f"{text}; use a model that takes images", code="images_unsupported")
    if limited:
        if retry_after is None and (delay := re.search(r"retryDelay': '(\d+(\.\d+)?)s", str(error))):
            retry_after = float(delay[1])
        return Unavailable(text, code="rate_limited", retry_after=retry_after)
    if status in (408, 499) or status >= 500 or not (status or re.search(_REFUSED_IN_STREAM, whole)):
        return Unavailable(text, code="server_error", retry_after=retry_after)
    if re.search(_STATE, whole):
        return StateRejected(text)
    if status == 404:
        return ProviderError(f"{text}; {_where_to_look(endpoint)}", code="not_found")
    fix = next((f"; {fix}" for pattern, fix in _FIXES if re.search(pattern, said.lower())), "")
    return ProviderError(text + fix, code="bad_request")


def _where_to_look(endpoint: Endpoint) -> str:
    if endpoint.vendor.name == "ollama" and endpoint.model:
        return f"run: ollama pull {endpoint.model}"
    if not endpoint.custom:
        return f"see yoker models {endpoint.vendor.name}"
    ending = ", which mostly ends in /v1" if endpoint.api.startswith("openai") else ""
    return f"check the model (yoker models) and --base-url{ending}"


def _telling(error: Any) -> str:
    """The error without the echoes of our request and of the model's words, which could say anything."""
    if isinstance(error, dict):
        return " ".join(_telling(value) for key, value in error.items() if key not in _ECHOES)
    return " ".join(map(_telling, error)) if isinstance(error, list) else str(error)


def _message(error: Any) -> str:
    if isinstance(error, list):
        return "; ".join(map(_message, error))
    if not isinstance(error, dict):
        return "" if error is None else str(error)
    inner = next((error[key] for key in ("error", "message", "detail", "msg") if error.get(key)), None)
    if isinstance(error.get("error"), str) and isinstance(error.get("message"), str):
        inner = error["message"]
    # OpenRouter's own message is "Provider returned error", with the cause beside it.
    cause = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else error.get("loc")
    return (str(error) if inner is None else _message(inner)) + (f" ({cause})" if cause else "")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    import time
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(headers.get("retry-after", ""))
    try:
        return max(0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):  # A year that no calendar has.
        return None
