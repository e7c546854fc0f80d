"""Lays a chain's steps out for drawing: each is a row below the steps that it follows."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

WIDTH, HEIGHT = 148, 48  # of a box
GAP_X, GAP_Y = 16, 34
BEND = 32  # room beside the boxes, for arrows that pass a row


class Box(NamedTuple):
    step: Any
    x: int
    y: int


class Drawing(NamedTuple):
    boxes: list[Box]
    arrows: list[str]  # SVG paths
    width: int
    height: int


def drawing_of(steps: Sequence[Any]) -> Drawing:
    """Each has a `name` and an `after`, and comes after those that it follows. Any that are not given are left out."""
    depths: dict[str, int] = {}
    rows = defaultdict(list)
    for step in steps:
        depths[step.name] = 1 + max((depths[name] for name in step.after if name in depths), default=-1)
        rows[depths[step.name]].append(step)
    links = [(name, step.name) for step in steps for name in step.after if name in depths]
    margin = BEND if any(depths[end] - depths[start] > 1 for start, end in links) else 1
    inner = max(map(len, rows.values())) * (WIDTH + GAP_X) - GAP_X
    boxes: dict[str, Box] = {}
    for depth in range(len(rows)):
        # Below what it follows, so that few arrows cross.
        row = sorted(
            rows[depth], key=lambda step: fmean([boxes[n].x for n in step.after if n in boxes] or [0])
        )
        left = 1 + (inner - len(row) * (WIDTH + GAP_X) + GAP_X) // 2
        for place, step in enumerate(row):
            boxes[step.name] = Box(step, left + place * (WIDTH + GAP_X), 1 + depth * (HEIGHT + GAP_Y))
    arrows = [_arrow(boxes[start], boxes[end], inner + margin) for start, end in links]
    return Drawing(list(boxes.values()), arrows, 1 + inner + margin, len(rows) * (HEIGHT + GAP_Y) - GAP_Y + 2)


def _arrow(start: Box, end: Box, side: int) -> str:
    x1, y1, x2, y2 = start.x + WIDTH // 2, start.y + HEIGHT, end.x + WIDTH // 2, end.y - 3
    below, above = y1 + GAP_Y // 2, end.y - GAP_Y // 2
    if above <= below:
        return f"M{x1} {y1}C{x1} {below} {x2} {below - 6} {x2} {y2}"
    # Round the rows in between, whose boxes would hide it.
    return f"M{x1} {y1}V{below}H{side - BEND // 2}V{above}H{x2}V{y2}"
