from urllib.parse import quote

from yoke_py.provider.request import Request, Thinking
from yoke_py.provider.state import laid_out, resume_token
from yoke_py.providers.endpoint import Call, Endpoint
from yoke_py.providers.shapes import (
    IMAGE_FOLLOWS,
    UNSIGNED,
    declarations,
    given,
    images_in,
    introduced,
    root_url,
    version_in,
)
from yoke_py.stream.messages import (
    AssistantMessage,
    Block,
    ImageBlock,
    Json,
    Said,
    TextBlock,
    ThinkingBlock,
    ToolCall,
    ToolResultMessage,
)

SIGNATURE = "thoughtSignature"
SERVER_PARTS = ("toolCall", "toolResponse", "executableCode", "codeExecutionResult")
BUDGETS = {"off": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 24576}


def call(endpoint: Endpoint, request: Request) -> Call:
    tuning, said = request.tuning, request.messages
    # A token continues the request that earned it, so the paused reply itself is left out.
    token = resume_token(said[-1]) if isinstance(said[-1], AssistantMessage) else None
    config = {
        "temperature": tuning.temperature,
        "maxOutputTokens": tuning.max_tokens,
        "thinkingConfig": _thinking(endpoint.model, tuning.thinking),
    }
    functions = declarations(request, "parametersJsonSchema")
    tools: list[Json] = [{"functionDeclarations": functions}] if functions else []
    both = request.web_search and bool(request.tools)
    body = {
        "generationConfig": given(config),
        "tools": tools + [{"googleSearch": {}}] * request.web_search,
        "toolConfig": {"includeServerSideToolInvocations": True} if both else None,
        "systemInstruction": request.system.strip() and {"parts": [{"text": request.system}]},
        "contents": _contents(said[:-1] if token else said, generation(endpoint.model) >= (3, 0)),
        "continuationToken": token,
    }
    model = quote(endpoint.model.removeprefix("models/"), safe="")
    url = f"{root_url(endpoint)}/v1beta/models/{model}:streamGenerateContent?alt=sse"
    return Call(url, given({"x-goog-api-key": endpoint.key}), given(body))


def generation(model: str) -> tuple[int, int]:
    return version_in(model, r"gemini-(\d{1,2})(?:\.(\d{1,2}))?")


def _thinking(model: str, level: Thinking) -> Json:
    if level == "default":
        return {}
    shown = {} if level == "off" else {"includeThoughts": True}
    age = generation(model)
    if age < (3, 0):
        return shown | {"thinkingBudget": max(BUDGETS[level], 128 if "pro" in model else 0)}
    least = "minimal" if "flash" in model and age < (3, 7) else "low"
    return shown | {"thinkingLevel": least if level in ("off", "minimal") else level}


def _contents(said: list[Said], needs_signature: bool) -> list[Json]:
    contents: list[Json] = []
    results: list[Json] = []
    images: list[ImageBlock] = []

    def add(role: str, parts: list[Json]) -> None:
        if parts:
            contents.append({"role": role, "parts": parts})

    for message in [*said, None]:
        if isinstance(message, ToolResultMessage):
            results.append(_result(message))
            images += images_in(message)
            continue
        add("user", results)
        shown = introduced(images)
        results, images = [], []
        if isinstance(message, AssistantMessage):
            add("user", [_part(block) for block in shown])
            add("model", _model(message, needs_signature))
        else:
            add("user", [_part(block) for block in shown + (message.content if message else [])])
    return contents


def _result(result: ToolResultMessage) -> Json:
    # Always a string: inside parsed JSON, a `$ref` key is taken for a reference and refused.
    response = {"error" if result.is_error else "output": result.text or IMAGE_FOLLOWS}
    return {"functionResponse": {"id": result.tool_call_id, "name": result.tool_name, "response": response}}


def _model(reply: AssistantMessage, needs_signature: bool) -> list[Json]:
    parts = []
    for block, extra in laid_out(reply):
        signed = {SIGNATURE: extra[SIGNATURE]} if isinstance(extra.get(SIGNATURE), str) else {}
        if block is None:
            served = {key: extra[key] for key in SERVER_PARTS if key in extra}
            parts += [(served or {"text": ""}) | signed] if served or signed else []
        elif signed or not isinstance(block, ThinkingBlock):
            parts.append(_part(block) | signed)
    first_call = next((part for part in parts if "functionCall" in part), None)
    if first_call and (needs_signature or reply.metadata is None):
        first_call.setdefault(SIGNATURE, UNSIGNED)
    return parts


def _part(block: Block) -> Json:
    if isinstance(block, TextBlock):
        return {"text": block.text}
    if isinstance(block, ToolCall):
        return {"functionCall": {"id": block.id, "name": block.name, "args": block.arguments}}
    if isinstance(block, ImageBlock):
        return {"inlineData": {"mimeType": block.mime_type, "data": block.data}}
    return {"text": block.thinking, "thought": True}
