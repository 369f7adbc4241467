from yoke_py.provider.request import Request, Thinking
from yoke_py.providers.endpoint import Call, Endpoint
from yoke_py.providers.shapes import (
    IMAGE_FOLLOWS,
    UNSIGNED,
    arguments_text,
    bearer,
    effort,
    function_tools,
    given,
    images_in,
    introduced,
    openai_url,
    text_or_parts,
    thought_in,
)
from yoke_py.stream.messages import (
    AssistantMessage,
    Block,
    ImageBlock,
    Json,
    ToolCall,
    ToolResultMessage,
)


def call(endpoint: Endpoint, request: Request) -> Call:
    vendor, tuning = endpoint.vendor, request.tuning
    # At another address, OpenAI's row stands for any server, and many ignore OpenAI's own field.
    borrowed = endpoint.custom and not endpoint.model.startswith(vendor.prefixes)
    body = {
        "model": endpoint.model,
        "stream": True,
        "stream_options": {"include_usage": True} if vendor.usage_option else None,
        "temperature": tuning.temperature,
        "max_tokens" if borrowed else vendor.max_tokens_field: tuning.max_tokens,
        **_thinking(endpoint, tuning.thinking),
        "cache_control": {"type": "ephemeral"} if endpoint.model.startswith(vendor.cache_mark_for) else None,
        "tools": function_tools(request),
        "messages": _messages(endpoint, request),
    }
    return Call(f"{openai_url(endpoint)}/chat/completions", bearer(endpoint), given(body))


def _thinking(endpoint: Endpoint, level: Thinking) -> Json:
    if level == "default":
        return {}
    switch = {"thinking": {"type": "disabled" if level == "off" else "enabled"}}
    if f"{endpoint.model.lower()}-".startswith(endpoint.vendor.switch_only):
        return switch
    word = effort(endpoint, level)
    styles: dict[str, Json] = {
        "effort": {"reasoning_effort": word},
        "reasoning": {"reasoning": given({"effort": word})},
        "switch_and_effort": switch | {"reasoning_effort": None if level == "off" else word},
        "enable": {"enable_thinking": level != "off"},
    }
    return styles[endpoint.vendor.thinking_style]


def _messages(endpoint: Endpoint, request: Request) -> list[Json]:
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    images: list[ImageBlock] = []

    def user(content: list[Block]) -> None:
        if messages and messages[-1]["role"] == "tool" and not endpoint.vendor.user_after_tool:
            messages.append({"role": "assistant", "content": "I have the results."})
        parts = text_or_parts(introduced(images) + content, "text", _image)
        messages.append({"role": "user", "content": parts})
        images.clear()

    for message in request.messages:
        if isinstance(message, ToolResultMessage):
            images += images_in(message)
            text = message.text or IMAGE_FOLLOWS
            messages.append({"role": "tool", "tool_call_id": message.tool_call_id, "content": text})
        elif isinstance(message, AssistantMessage):
            if images:
                user([])
            messages.append(_assistant(endpoint, message))
        else:
            user(message.content)
    if images:
        user([])
    return messages


def _image(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def _assistant(endpoint: Endpoint, reply: AssistantMessage) -> Json:
    vendor = endpoint.vendor
    message: Json = {"role": "assistant", "content": reply.text or None}
    noted = reply.noted("state")
    state = [item for item in noted if isinstance(item, dict)] if isinstance(noted, list) else []
    if details := [item["detail"] for item in state if isinstance(item.get("detail"), dict)]:
        message["reasoning_details"] = details
    extras = {item["call"]: item.get("extra_content") for item in state if isinstance(item.get("call"), int)}
    if not extras and endpoint.model.removeprefix("models/").startswith("gemini-"):
        extras = {0: {"google": {"thought_signature": UNSIGNED}}}
    if calls := reply.calls:
        message["tool_calls"] = [_call(each, extras.get(index)) for index, each in enumerate(calls)]
    thought = thought_in(reply)
    if vendor.reasoning_back == "always":
        message["reasoning_content"] = thought or " "
    elif vendor.reasoning_back == "own" and thought and {"field": "reasoning_content"} in state:
        message["reasoning_content"] = thought
    elif vendor.reasoning_back == "chunks" and thought:
        said = [{"type": "text", "text": reply.text}] if reply.text else []
        signature = next((item["signature"] for item in state if "signature" in item), None)
        chunk = {"type": "thinking", "thinking": [{"type": "text", "text": thought}], "signature": signature}
        message["content"] = [given(chunk), *said]
    return message


def _call(call: ToolCall, extra_content: object) -> Json:
    function = {"name": call.name, "arguments": arguments_text(call)}
    return given({"id": call.id, "type": "function", "function": function, "extra_content": extra_content})
