"""The pieces of a request that several protocols have in common."""

import re

from yoke_py.provider.request import Request, Thinking
from yoke_py.providers.endpoint import Endpoint
from yoke_py.stream.messages import ImageBlock, Json

IMAGE_FOLLOWS = "The image follows."
IMAGES_OF_RESULTS = "The images from those results:"


def root_url(endpoint: Endpoint) -> str:
    """The base URL without the version that people add out of habit."""
    return re.sub(r"(?<!/)/v1(beta)?$", "", endpoint.base_url)


def openai_url(endpoint: Endpoint) -> str:
    """Where OpenAI's protocols are served, also by a vendor that has one of its own."""
    bare_host = endpoint.base_url.count("/") == 2
    return endpoint.base_url + (endpoint.vendor.openai_path if bare_host else "")


def bearer(endpoint: Endpoint) -> dict[str, str]:
    return {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def declarations(request: Request, schema_field: str = "parameters") -> list[Json]:
    return [
        {"name": tool.wire_name, "description": tool.description, schema_field: tool.parameters}
        for tool in request.tools
    ]


def function_tools(request: Request) -> list[Json]:
    return [{"type": "function", "function": function} for function in declarations(request)]


def data_url(image: ImageBlock) -> str:
    return f"data:{image.mime_type};base64,{image.data}"


def given(fields: Json) -> Json:
    """Without what is None or empty. Zero and False are values."""
    return {name: value for name, value in fields.items() if value or isinstance(value, int | float)}


def effort(model: str, level: Thinking) -> str:
    """OpenAI's word for the level, or for the nearest one that the model has."""
    if level not in ("off", "minimal"):
        return level
    if re.match(r"gpt-5(-|$)", model):  # The one family that has `minimal`, and it lacks `none`.
        return "minimal"
    always_thinks = re.search(r"^o\d|gpt-oss|^gpt-[\d.]+-astra|^gpt-6\.\d+-sol", model)
    return "low" if level == "minimal" or always_thinks else "none"
