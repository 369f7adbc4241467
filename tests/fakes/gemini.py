"""Gemini generateContent."""

import base64
import json
import re

from tests.fakes import rules as check
from tests.fakes.rules import need
from tests.fakes.script import halves
from tests.fakes.wire import fresh_id, json_response, sign, sse, text_of

PATH = r"/v1(?:beta)?/models/([^/:]+):streamGenerateContent"
CONTENT_TYPE = "text/event-stream"
GARBLED = b'data: {"candidates":[{"content":{"parts":[{"text":"lo\r\n\r\n'
OVERLOADED = sse(
    {
        "error": {
            "code": 503,
            "message": "The model is overloaded. Please try again later.",
            "status": "UNAVAILABLE",
        }
    },
    newline=b"\r\n",
)

SKIP = "skip_thought_signature_validator"
SKIPS = (SKIP, base64.b64encode(SKIP.encode()).decode())
NAME = r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}"
DATA = (
    "text inlineData fileData functionCall functionResponse executableCode codeExecutionResult toolCall "
    "toolResponse"
)
GENERATION = (
    "temperature topP topK maxOutputTokens stopSequences candidateCount seed presencePenalty "
    "frequencyPenalty responseMimeType responseSchema responseJsonSchema responseModalities thinkingConfig"
)
OPENAPI = (
    "type format title description nullable enum items minItems maxItems properties required minProperties "
    "maxProperties minimum maximum minLength maxLength pattern example anyOf propertyOrdering default"
)


def message(value, where, required="", optional=""):
    """Protobuf's JSON also takes snake case, and null for an absent field. Returns the plain form."""
    need(isinstance(value, dict), f"Invalid JSON payload received. Expected an object at '{where}'.")
    value = {re.sub(r"_(.)", lambda found: found[1].upper(), name): item for name, item in value.items()}
    value = {name: item for name, item in value.items() if item is not None}
    check.fields(value, where, required, optional)
    return value


def is_old(model):
    return re.match(r"gemini-[12]\b", model)


def streams(request):
    return "alt=sse" in request.path


def system(body):
    return text_of(body.get("systemInstruction", {}).get("parts"))


def texts(body):
    for content in body["contents"]:
        for part in content["parts"]:
            for value in part.get("functionResponse", {}).get("response", {}).values():
                yield value if isinstance(value, str) else json.dumps(value)
            if not part.get("thought"):
                yield part.get("text")


def tool_names(body):
    names = []
    for tool in body.get("tools", []):
        names += [function["name"] for function in tool.get("functionDeclarations", [])]
        names += [name for name in tool if name != "functionDeclarations"]
    return names


def key(request):
    return request.headers.get("x-goog-api-key")


def error(status, text, rules=None, **more):
    name = {403: "PERMISSION_DENIED", 404: "NOT_FOUND"}.get(status, "INVALID_ARGUMENT")
    return json_response({"error": {"code": status, "message": text, "status": name, **more}}, status)


def bad_key(request):
    if not key(request):
        return error(403, "Method doesn't allow unregistered callers. Please use API Key.")
    detail = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
    return error(400, "API key not valid. Please pass a valid API key.", details=[detail])


def overflow(request, tokens, window):
    return error(
        400, f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
    )


def signature(model, part):
    return sign(model, part.get("functionCall", {}).get("name"))


def render(reply, request, rules):
    def chunk(parts, usage, **candidate):
        candidate |= {"content": {"parts": parts, "role": "model"}, "index": 0}
        counts = {"promptTokenCount": reply.usage[0], "totalTokenCount": reply.usage[0]} | usage
        return sse({"candidates": [candidate], "usageMetadata": counts, **envelope}, newline=b"\r\n")

    envelope = {"modelVersion": request.model, "responseId": fresh_id(request, "reply")}
    parts = [{"text": piece, "thought": True} for piece in halves(reply.thinking)]
    parts += [{"text": text} for text in reply.deltas]
    # Calls arrive as parsed objects, so one with broken arguments never arrives at all.
    calls = [
        {"functionCall": {"name": call.name, "args": call.parsed} | ({"id": call.id} if call.id else {})}
        for call in reply.calls
        if call.parsed is not None
    ]
    last = {"text": ""}
    if reply.thinking or (calls and not is_old(request.model)):
        carrier = calls[0] if calls else last
        carrier["thoughtSignature"] = signature(request.model, carrier)
    natural = "STOP" if len(calls) == len(reply.calls) else "MALFORMED_FUNCTION_CALL"
    reason = {None: natural, "length": "MAX_TOKENS", "refusal": "SAFETY"}[reply.finish]
    thoughts = reply.usage[1] // 2 if reply.thinking else 0
    usage = {
        "candidatesTokenCount": reply.usage[1] - thoughts,
        "thoughtsTokenCount": thoughts,
        "cachedContentTokenCount": reply.cached,
        "totalTokenCount": sum(reply.usage),
    }
    ending = chunk([last], {name: count for name, count in usage.items() if count}, finishReason=reason)
    return [chunk([part], {}) for part in parts + calls], [ending]


def validate(request, rules):
    optional = (
        "systemInstruction tools toolConfig generationConfig safetySettings cachedContent continuationToken"
    )
    body = message(request.body, "request", "contents", optional)
    validate_generation(body.get("generationConfig") or {}, request.model)
    validate_tools(body, request.model)
    if body.get("systemInstruction"):
        parts_of(body["systemInstruction"], "system_instruction")
    check.filled_list(body["contents"], "contents")
    turns = []
    for index, content in enumerate(body["contents"]):
        parts = parts_of(content, f"contents[{index}]")
        turns.append((content.get("role", "user"), parts))
    validate_pairs(turns)
    validate_signatures(turns, request.model, rules)
    role, parts = turns[-1]
    # CONTINUATION is resumed by its token, with the same contents, or else from the reply's signed parts.
    resumed = "continuationToken" not in body and any("thoughtSignature" in part for part in parts)
    need(role == "user" or resumed, "Requests ending with a model turn are not supported.")


def validate_generation(config, model):
    config = message(config, "generation_config", optional=GENERATION)
    check.in_range(config, "temperature", 0, 2)
    check.in_range(config, "topP", 0, 1)
    check.in_range(config, "maxOutputTokens", 1, kind=int)
    names = "includeThoughts thinkingBudget thinkingLevel"
    thinking = message(config.get("thinkingConfig", {}), "thinking_config", optional=names)
    check.in_range(thinking, "thinkingBudget", -1, 32768, int)
    if "thinkingLevel" in thinking:
        need(
            "thinkingBudget" not in thinking,
            "You can only set only one of thinking budget and thinking level.",
        )
        need(not is_old(model), "Thinking level is not supported for this model.")
        check.one_of(thinking["thinkingLevel"].lower(), "thinking_level", "minimal low medium high")


def validate_tools(body, model):
    names, built_in = [], False
    for tool in body.get("tools") or []:
        tool = message(tool, "tools", optional="functionDeclarations googleSearch codeExecution urlContext")
        need(tool, "tools.tool_type: required one_of 'tool_type' must have one initialized field")
        built_in |= bool(tool.keys() - {"functionDeclarations"})
        for function in tool.get("functionDeclarations", []):
            where = f"function_declarations[{len(names)}]"
            function = message(function, where, "name", "description parameters parametersJsonSchema")
            check.matches(function["name"], f"{where}.name", NAME)
            names.append(function["name"])
            if "parametersJsonSchema" in function:
                need("parameters" not in function, f"{where}: parameters_json_schema excludes parameters")
                check.tool_schema(function["parametersJsonSchema"], f"{where}.parameters_json_schema")
            for schema in check.subschemas(function.get("parameters")):
                message(schema, f"{where}.parameters", optional=OPENAPI)
    check.unique_tools(names)
    if names and built_in:
        need(not is_old(model), "Built-in tools and Function Calling cannot be combined in the same request.")
        need(
            (body.get("toolConfig") or {}).get("includeServerSideToolInvocations"),
            "Please enable tool_config.include_server_side_tool_invocations to use Built-in tools with "
            "Function calling.",
        )


def parts_of(content, where):
    content = message(content, where, "parts", "role")
    need(content.get("role", "user") in ("user", "model"), "Please use a valid role: user, model.")
    need(content["parts"], f"{where}.parts: contents.parts must not be empty.")
    return [checked_part(part, f"{where}.parts[{index}]") for index, part in enumerate(content["parts"])]


def checked_part(part, where):
    part = message(part, where, optional=f"{DATA} thought thoughtSignature")
    data = [name for name in DATA.split() if name in part]
    need(
        len(data) == 1 and (part[data[0]] or part.get("thoughtSignature")),
        f"{where}.data: required oneof field 'data' must have one initialized field",
    )
    if "text" in part:
        check.string(part["text"], f"{where}.text")
    elif "inlineData" in part:
        blob = message(part["inlineData"], f"{where}.inline_data", "mimeType data")
        check.base64_data(blob["data"], f"{where}.inline_data.data")
    elif "functionCall" in part:
        call = message(part["functionCall"], f"{where}.function_call", "name", "args id")
        check.matches(call["name"], f"{where}.function_call.name", NAME)
        need(
            isinstance(call.get("args", {}), dict), f"Invalid value at '{where}.function_call.args' (Struct)"
        )
    elif "functionResponse" in part:
        result = message(part["functionResponse"], f"{where}.function_response", "name response", "id parts")
        need(
            isinstance(result["response"], dict),
            f"Invalid value at '{where}.function_response.response' (Struct)",
        )
        need(
            not has_ref(result["response"]),
            f"{where}: The referenced name in function_response.response does not match a display_name.",
        )
    return part


def has_ref(value):
    if isinstance(value, dict):
        return "$ref" in value or any(map(has_ref, value.values()))
    return isinstance(value, list) and any(map(has_ref, value))


def validate_pairs(turns):
    calls, previous = [], None
    for role, parts in [*turns, ("user", [])]:
        results = [part["functionResponse"] for part in parts if "functionResponse" in part]
        need(
            not results or (calls and role == "user"),
            "Please ensure that function response turn comes immediately after a function call turn.",
        )
        need(
            len(results) == len(calls),
            "Please ensure that the number of function response parts is equal to the number of function "
            "call parts of the function call turn.",
        )
        need(
            not results or not any("text" in part for part in parts),
            "Please ensure that a function response turn holds no text.",
        )
        for call, result in zip(calls, results, strict=True):
            same = call["name"] == result["name"] and result.get("id") in (None, call.get("id"))
            need(same, f"Function response '{result['name']}' does not match function call '{call['name']}'.")
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        need(
            not calls or (role, previous) == ("model", "user"),
            "Please ensure that function call turn comes immediately after a user turn or after a function "
            "response turn.",
        )
        previous = role


def url_safe(encoded):
    """Protobuf takes bytes in either base64 alphabet, and Google's SDK re-encodes them."""
    return encoded.replace("+", "-").replace("/", "_")


def validate_signatures(turns, model, rules):
    """A missing signature matters only after the user's last words; a wrong one matters anywhere."""
    spoken = [
        i for i, (role, parts) in enumerate(turns) if role == "user" and any("text" in p for p in parts)
    ]
    for index, (_, parts) in enumerate(turns):
        for part in parts:
            if "thoughtSignature" in part and rules.signatures:
                valid = map(url_safe, (*SKIPS, signature(model, part)))
                need(url_safe(part["thoughtSignature"]) in valid, "Corrupted thought signature.")
        first = next((part for part in parts if "functionCall" in part), None)
        if first and index > max(spoken, default=-1) and not is_old(model):
            need(
                first.get("thoughtSignature"),
                "Function call is missing a thought_signature in functionCall parts. Additional data, "
                f"function call `default_api:{first['functionCall']['name']}` , position {index + 1}.",
            )
