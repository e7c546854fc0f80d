"""Turns a node's link matrix into the NVLink domains and sockets that placement works with."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from common.text import size_of

MAX_BYTES = 256 * 1024
ANSI_STYLE = re.compile(r"\x1b?\[\d+m")
DEVICE = re.compile(r"(GPU|NIC)\d+|mlx\d_\w+")
LINK = re.compile(r"X|NV\d*|PIX|PXB|PHB|NODE|SYS|SOC")


class TopologyError(ValueError):
    pass


class Position(NamedTuple):
    nvlink: int | None
    socket: int | None


def positions(links: Sequence[Sequence[str]], numa: Sequence[int | None]) -> list[Position]:
    """Cards share an NVLink domain only if every pair of them is linked."""
    cards = range(len(links))
    meshes = _groups(cards, lambda one, other: links[one][other].startswith("NV"))
    nvlink = {card: number for number, mesh in enumerate(m for m in meshes if len(m) > 1) for card in mesh}
    if None not in numa:
        return [Position(nvlink.get(card), numa[card]) for card in cards]
    near = _groups(cards, lambda one, other: links[one][other] not in ("SYS", "SOC"))
    socket = {card: number for number, group in enumerate(near) for card in group}
    return [Position(nvlink.get(card), socket[card]) for card in cards]


def _groups(cards: range, joined: Callable[[int, int], bool]) -> list[list[int]]:
    groups: list[list[int]] = []
    for card in cards:
        group = next((group for group in groups if all(joined(card, other) for other in group)), None)
        if group is None:
            groups.append([card])
        else:
            group.append(card)
    return groups


def parse(text: str) -> list[Position]:
    """The position of each GPU in the output of `nvidia-smi topo -m`, with tabs or as pasted."""
    if size_of(text) > MAX_BYTES:
        raise TopologyError(f"This is longer than {MAX_BYTES // 1024} KiB, so it is not a topology matrix.")
    lines = [ANSI_STYLE.sub("", line).split() for line in text.removeprefix("\ufeff").splitlines()]
    header = next((words for words in lines if words[:1] == ["GPU0"] and "X" not in words), None)
    if header is None:
        raise TopologyError("There is no header row that starts with GPU0. Use `nvidia-smi topo -m`.")
    if sum(words[:2] == ["GPU0", "X"] for words in lines) > 1:
        raise TopologyError("This holds more than one matrix. Keep only that of one node.")
    columns = [word for word in header if DEVICE.fullmatch(word)]
    gpus = [name for name in columns if name.startswith("GPU")]
    rows = {words[0]: words[1:] for words in lines if words and words is not header}
    links, numa = [], []
    for number, name in enumerate(gpus):
        row = rows.get(name, [])
        cells = row[: len(columns)]
        if len(cells) < len(columns) or not all(map(LINK.fullmatch, cells)) or cells[number] != "X":
            raise TopologyError(f"The row of {name} is missing, cut short or not made of links.")
        links.append(cells[: len(gpus)])
        affinity = "".join(row[len(columns) + 1 : len(columns) + 2])
        numa.append(int(affinity) if affinity.isdecimal() and len(affinity) < 5 else None)
    return positions(links, numa)
