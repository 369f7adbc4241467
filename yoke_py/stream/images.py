"""Recognises the image formats that every provider takes."""

from binascii import b2a_base64

from yoke_py.stream.messages import ImageBlock

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
MAX_IMAGE = 5 * 2**20 * 3 // 4
"""Anthropic takes 5 MiB of base64 an image, and a session must continue on any model."""


def image_type(head: bytes) -> str | None:
    if head.startswith(b"\x89PNG\r\n\x1a\n"):
        return "image/png"
    if head.startswith(b"\xff\xd8\xff"):
        return "image/jpeg"
    if head.startswith((b"GIF87a", b"GIF89a")):
        return "image/gif"
    return "image/webp" if head.startswith(b"RIFF") and head[8:12] == b"WEBP" else None


def image_block(data: bytes) -> ImageBlock:
    """Raises ValueError for anything but a PNG, JPEG, GIF or WebP within the limit."""
    if not (mime_type := image_type(data)):
        raise ValueError("it is no PNG, JPEG, GIF or WebP image")
    if len(data) > MAX_IMAGE:
        raise ValueError(f"the image is over {MAX_IMAGE / 2**20} MiB; scale it down first")
    return ImageBlock(b2a_base64(data, newline=False).decode(), mime_type)
