"""Choosing cards inside one node: by topology for whole cards, by geometry for MIG slices."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from scheduling.engine.free_resources import FreeResources, Hardware
from scheduling.engine.snapshot import WHOLE

CARD_TOPOLOGIES = ("nvlink", "socket", "node")


def _domains(hardware: Hardware, cards: Sequence[int]) -> list[list[int]]:
    """Cards by NVLink domain; a card without NVLink is a domain of its own."""
    domains = defaultdict(list)
    for card in cards:
        nvlink = hardware.cards[card].nvlink
        domains[(nvlink, card if nvlink is None else 0)].append(card)
    return list(domains.values())


def _sockets(hardware: Hardware, cards: Sequence[int]) -> list[list[int]]:
    sockets = defaultdict(list)
    for card in cards:
        sockets[hardware.cards[card].socket].append(card)
    return list(sockets.values())


@lru_cache(maxsize=4096)
def card_topology(hardware: Hardware, chosen: tuple[int, ...]) -> str:
    """What can be promised of these cards. An opaque back end may pick any, so its whole node counts."""
    cards = range(len(hardware.cards)) if hardware.opaque else chosen
    if len(_domains(hardware, cards)) == 1:
        return "nvlink"
    if len(_sockets(hardware, cards)) > 1 or (hardware.opaque and hardware.cards[0].socket is None):
        return "node"
    return "socket"


def closest_cards(hardware: Hardware, free: Sequence[int], count: int) -> tuple[int, ...]:
    """The best connected `count` of the free cards, from the smallest group that has them."""
    return _closest_cards(hardware, tuple(free), count)


@lru_cache(maxsize=4096)
def _closest_cards(hardware: Hardware, free: tuple[int, ...], count: int) -> tuple[int, ...]:
    if count == len(free) or hardware.opaque:
        return tuple(free[:count])
    sockets = _sockets(hardware, free)
    socket_size = {card: len(socket) for socket in sockets for card in socket}
    for groups in (_domains(hardware, free), sockets, [list(free)]):
        if roomy := [group for group in groups if len(group) >= count]:
            group = min(roomy, key=lambda group: (len(group), socket_size[group[0]]))
            break
    domains = sorted(_domains(hardware, group), key=lambda cards: (-socket_size[cards[0]], -len(cards)))
    return tuple(sorted([card for domain in domains for card in domain][:count]))


def connected_room(resources: FreeResources, count: int) -> int:
    """How many replicas of `count` cards fit, each inside one NVLink domain or socket."""
    hardware, free = resources.hardware, resources.whole_cards()
    if hardware.opaque:
        return int(len(free) == len(hardware.cards) == count)
    room = 0
    while len(free) >= count:
        cards = closest_cards(hardware, free, count)
        if card_topology(hardware, cards) == "node":
            break
        free = [card for card in free if card not in cards]
        room += 1
    return room


def _slice_starts(resources: FreeResources, card: int, name: str) -> Sequence[int]:
    hardware, free, taken = resources.hardware, resources.free[card], resources.slices[card]
    profile = hardware.geometry.profiles.get(name)
    if free < (profile.share if profile else 1):
        return ()
    if layout := hardware.cards[card].mig_profiles:
        starts = hardware.geometry.advertised_starts(layout, name)
    elif profile and hardware.dynamic_mig and hardware.plain[card] and (taken or free == WHOLE):
        starts = profile.starts
    else:
        return ()
    return [start for start in starts if not hardware.geometry.mask(name, start) & taken]


def slice_room(resources: FreeResources, name: str) -> int:
    """How many slices of a profile fit. One profile's placements never overlap, except in media engines."""
    profile = resources.hardware.geometry.profiles.get(name)
    room = 0
    for card, free in enumerate(resources.free):
        most = free if not profile else 1 if profile.media else free // profile.share
        room += min(len(_slice_starts(resources, card, name)), most)
    return room


def best_slice(resources: FreeResources, name: str) -> tuple[int, int, int]:
    """The loss, card and start of the slice that closes the fewest other placements."""
    hardware = resources.hardware
    options = []
    for card, taken in enumerate(resources.slices):
        for start in _slice_starts(resources, card, name):
            after = hardware.geometry.open_placements(taken | hardware.geometry.mask(name, start))
            loss = hardware.geometry.open_placements(taken) - after
            if not hardware.plain[card]:
                loss = 0
            elif not taken:
                loss += WHOLE
            options.append((loss, after, card, -start))
    loss, _, card, start = min(options)
    return loss, card, -start
