"""Ollama's native chat.

The real server ignores unknown fields and unpaired calls, and the model then gets a wrong prompt. This one
refuses them, so that a test can see it.
"""

from tests.fakes import chat
from tests.fakes import rules as check
from tests.fakes.rules import fields, need
from tests.fakes.script import halves
from tests.fakes.wire import encode, json_response

PATH = r"/api/chat"
CONTENT_TYPE = "application/x-ndjson"
GARBLED = b'{"message":{"role":"assistant","content":"lo\n'
OVERLOADED = b'{"error":"server busy, please try again.  maximum pending requests exceeded"}\n'

OPTIONS = (
    "num_ctx num_predict num_keep num_batch num_gpu num_thread temperature top_p top_k min_p typical_p seed "
    "stop repeat_last_n repeat_penalty presence_penalty frequency_penalty"
)

key, system, texts, tool_names = chat.key, chat.system, chat.texts, chat.tool_names


def streams(request):
    return request.body.get("stream") is not False


def error(status, message, rules=None):
    return json_response({"error": message}, status)


def bad_key(request):
    return error(401, "unauthorized")


def overflow(request, tokens, window):
    """Unless told not to, Ollama cuts the prompt and answers as if nothing had happened."""
    if request.body.get("truncate") is False:
        return error(400, "the input length exceeds the context length")
    return None


def render(reply, request, rules):
    def line(message, **more):
        envelope = {"model": request.model, "created_at": "2026-01-01T00:00:00.000000Z", "done": False}
        return encode(envelope | {"message": {"role": "assistant", "content": ""} | message} | more) + b"\n"

    lines = [line({"thinking": piece}) for piece in halves(reply.thinking)]
    lines += [line({"content": text}) for text in reply.deltas]
    for index, call in enumerate(reply.calls):
        # The server parses arguments itself, so a broken call is an error or, when cut off, just missing.
        if call.parsed is not None:
            function = {"index": index, "name": call.name, "arguments": call.parsed}
            lines.append(
                line({"tool_calls": [({"id": call.id} if call.id else {}) | {"function": function}]})
            )
        elif reply.finish != "length":
            problem = f"error parsing tool call: raw='{call.json}', err=unexpected end of JSON input"
            return lines, [encode({"error": problem}) + b"\n"]
    # Ollama has no reason of its own for a refusal, and no count of cached tokens.
    reason = {None: "stop", "length": "length", "refusal": "content_filter"}[reply.finish]
    counts = {"prompt_eval_count": reply.usage[0], "eval_count": reply.usage[1], "total_duration": 1000000}
    return lines, [line({}, done=True, done_reason=reason, **counts)]


def validate(request, rules):
    body = request.body
    fields(
        body, "ChatRequest", "model messages", "stream tools think format options keep_alive truncate shift"
    )
    fields(body.get("options") or {}, "options", optional=OPTIONS)
    check.in_range(body.get("options") or {}, "num_ctx", 1, kind=int)
    if not isinstance(body.get("think", False), bool):
        check.one_of(body["think"], "think", "low medium high max")
    if body.get("tools"):
        chat.validate_tools(body, rules)
    check.filled_list(body["messages"], "messages")
    waiting = []
    for index, message in enumerate(body["messages"]):
        validate_message(message, f"messages[{index}]")
        need(message["role"] != "system" or index == 0, "System message must be at the beginning.")
        if message["role"] == "tool":
            need(waiting, f"messages[{index}]: a tool result without a call")
            need(message.get("tool_name", waiting[0]) in waiting, f"messages[{index}]: no call to that tool")
            waiting.remove(message.get("tool_name", waiting[0]))
        else:
            need(not waiting, f"messages[{index}]: calls without a result: {waiting}")
            waiting = [call["function"]["name"] for call in message.get("tool_calls") or []]
    need(not waiting, f"calls without a result: {waiting}")
    need(body["messages"][-1]["role"] in ("user", "tool"), "the last message must be from the user or a tool")


def validate_message(message, where):
    fields(message, where, "role", "content thinking images tool_calls tool_name tool_call_id")
    check.one_of(message["role"], f"{where}.role", "system user assistant tool")
    need(
        isinstance(message.get("content") or "", str),
        "json: cannot unmarshal array into Go struct field ChatRequest.messages.content of type string",
    )
    for image in message.get("images") or []:
        check.base64_data(image, f"{where}.images")
    for call in message.get("tool_calls") or []:
        fields(call, f"{where}.tool_calls", "function", "id type")
        fields(call["function"], f"{where}.tool_calls.function", "name arguments", "index")
        check.matches(call["function"]["name"], f"{where}.tool_calls.function.name", check.TOOL_NAME)
        need(
            isinstance(call["function"]["arguments"], dict),
            "json: cannot unmarshal string into Go struct field messages.tool_calls.function.arguments",
        )
