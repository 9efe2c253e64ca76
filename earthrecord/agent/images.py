"""Keeping a conversation's images within what its provider takes.

Limits count the whole history, so one image too many would fail every later turn.
"""

import base64
import io
import math
import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

from inspect_ai.model import ChatMessage, Content, ContentImage, ContentText
from PIL import Image

from earthrecord.errors import Fault

MOST_PIXELS = 150_000_000

_LEFT_OUT = "[An image was here. It is left out to keep the request within the provider's limits.]"


@dataclass(frozen=True)
class ImageRules:
    """Sizes are those of the base64 text."""

    formats: tuple[str, ...] = ("PNG", "JPEG", "WEBP", "GIF")
    """A GIF that moves counts as `moving GIF`."""
    side_px: float = math.inf
    crowded_side_px: float = math.inf
    """Once a request has over 20 images."""
    image_bytes: float = math.inf
    count: float = math.inf
    request_bytes: float = math.inf


_CROWDED_FROM = 21
_RULES = {
    "anthropic": ImageRules(
        (*ImageRules.formats, "moving GIF"), 8000, 2000, 10 << 20, 100, 32_000_000
    ),
    "openai": ImageRules(count=1500, request_bytes=512_000_000),
    "google": ImageRules(
        ("PNG", "JPEG", "WEBP"), image_bytes=7_000_000, count=900, request_bytes=100_000_000
    ),
}
_SAFE_EVERYWHERE = ImageRules(("PNG", "JPEG"), 1568, 1568, 3_500_000, request_bytes=19_000_000)


class _ImageHeader(NamedTuple):
    format: str
    side_px: int


def why_unreadable(content: bytes) -> str | None:
    """Say why an image cannot be sent to a model. None if it can."""
    try:
        with warnings.catch_warnings(action="ignore"), _open(content) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            image.load()
    except Image.DecompressionBombError:
        return f"has over {MOST_PIXELS:,} pixels"
    except Exception:  # each of Pillow's decoders has its own kinds
        return "is damaged or cut short"
    return None


class ImageFitter:
    """One run's images. Nothing is changed that the provider is not known to refuse."""

    def __init__(self, provider: str) -> None:
        self.shrunk: set[str] = set()
        self.dropped = 0
        self.may_drop = True
        self._rules = _RULES.get(provider, ImageRules())
        self._facts: dict[str, _ImageHeader] = {}
        self._smaller: dict[tuple[str, float, float], str] = {}
        self._sent = 0

    def tighten(self) -> bool:
        """Send less after a refusal: first small and plain images, then ever fewer.

        Return False if there is nothing left to try.
        """
        if self._sent and self._rules.formats != _SAFE_EVERYWHERE.formats:
            self._rules = replace(_SAFE_EVERYWHERE, count=self._rules.count)
            return True
        return self._send_at_most(self._sent * 3 // 4)

    def drop_all(self) -> bool:
        """Send no more images. Return False if that changes nothing, or is not allowed."""
        return self._send_at_most(0)

    def _send_at_most(self, count: int) -> bool:
        if not (self._sent and self.may_drop):
            return False
        self._rules = replace(self._rules, count=count)
        return True

    def fit(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        """Keep the newest images that fit, and make each as small as it must be."""
        places = [
            (at, index, part)
            for at, message in enumerate(messages)
            if not isinstance(message.content, str)
            for index, part in enumerate(message.content)
            if isinstance(part, ContentImage) and part.image.startswith("data:")
        ]
        rules, self._sent = self._rules, 0
        if not places:
            return messages
        is_crowded = min(len(places), rules.count) >= _CROWDED_FROM
        side_px = rules.crowded_side_px if is_crowded else rules.side_px
        room = rules.request_bytes - sum(map(_text_bytes, messages)) - 100_000
        fitted = list(messages)
        for at, index, part in reversed(places):
            address = self._within(part.image, side_px) if room > 0 else ""
            room -= len(address)
            new: Content = ContentText(text=_LEFT_OUT)
            if room > 0 and self._sent < rules.count:
                self._sent += 1
                if address is part.image:
                    continue
                self.shrunk.add(part.image)
                new = part.model_copy(update={"image": address})
            else:
                room = 0
            fitted[at] = _with_part(fitted[at], index, new, len(address) if room else 0)
        if self._sent < len(places) and not self.may_drop:
            raise Fault("The question's images are more than the provider takes in one request.")
        self.dropped = max(self.dropped, len(places) - self._sent)
        return fitted

    def _within(self, address: str, side_px: float) -> str:
        """Give an image that keeps the rules: this very one if it does."""
        if address not in self._facts:
            with _open(_decoded(address)) as image:
                moves = image.format == "GIF" and getattr(image, "is_animated", False)
                kind = "moving GIF" if moves else str(image.format).replace("MPO", "JPEG")
                self._facts[address] = _ImageHeader(kind, max(image.size))
        facts, most_bytes = self._facts[address], self._rules.image_bytes
        fits = facts.side_px <= side_px and len(address) <= most_bytes
        if fits and facts.format in self._rules.formats:
            return address
        key = address, side_px, most_bytes
        if key not in self._smaller:
            self._smaller[key] = _shrink(address, min(side_px, facts.side_px), most_bytes)
        return self._smaller[key]


def _shrink(address: str, side_px: float, most_bytes: float) -> str:
    with _open(_decoded(address)) as original:
        kind = "JPEG" if original.format == "JPEG" else "PNG"
        image: Image.Image = original
        if image.mode.startswith("I"):  # 16 bits, which a plain conversion would clip
            image = image.convert("I").point(lambda value: value / 256)
        image = image.convert("RGBA" if kind == "PNG" and image.has_transparency_data else "RGB")
    while True:
        image.thumbnail((side_px, side_px))
        image.save(file := io.BytesIO(), kind, quality=90, compress_level=3)
        smaller = f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"
        if len(smaller) <= most_bytes:
            return smaller
        side_px *= 0.95 * math.sqrt(most_bytes / len(smaller))


def _open(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=ImageRules.formats)


def _decoded(address: str) -> bytes:
    return base64.b64decode(address.partition(",")[2])


def _text_bytes(message: ChatMessage) -> int:
    """Estimate a message's size generously, since JSON may write a character in six bytes."""
    if message.role == "assistant":
        return 2 * len(ascii(message.content) + ascii(message.tool_calls))
    return 2 * len(ascii(message.text))


def _with_part(message: ChatMessage, index: int, part: Content, variant: int) -> ChatMessage:
    content = list(message.content)
    content[index] = part
    # Inspect's log keeps one copy of each id.
    return message.model_copy(update={"content": content, "id": f"{message.id}-{index}-{variant}"})
