"""Answers with a list whose rows may add up to more than a web process should hold."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from django.http import StreamingHttpResponse
from rest_framework.renderers import JSONRenderer

PIECE_BYTES = 64 * 1024
MAX_WHOLE_BYTES = 1024 * 1024  # a list that is expected to be longer is streamed


def streamed_list(rows: Iterable[Any], *, status: int = 200, **others: Any) -> StreamingHttpResponse:
    """`{"results": [...], **others}`, each row being made as it is sent."""
    render = JSONRenderer().render
    middle = ((b"," if number else b"") + render(row) for number, row in enumerate(rows))
    parts = chain([b'{"results":['], middle, [b"]," + render(others)[1:]])
    return StreamingHttpResponse(_joined(parts), status=status, content_type="application/json")


def _joined(parts: Iterable[bytes]) -> Iterator[bytes]:
    piece = bytearray()
    for part in parts:
        piece += part
        if len(piece) >= PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)
