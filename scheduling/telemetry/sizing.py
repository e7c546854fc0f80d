"""The arithmetic of right-sizing and of elastic quotas. GPUs are in thousandths of a card."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from catalogue.partitions import Partition
from scheduling.engine.snapshot import WHOLE

# Advice leaves this much room above the busiest moment that was seen.
MARGIN = 1.25


class Size(NamedTuple):
    gpus: int
    mig_profile: str = ""


class Need(NamedTuple):
    """The most that one replica was seen to use."""

    compute: int  # in thousandths of a fully busy card
    memory_mib: int
    active_cards: int  # cards that did anything at all


def smaller_size(
    held: Size, need: Need, known: Mapping[str, Partition], sizes: Iterable[int], profiles: Iterable[str]
) -> Size | None:
    """The smallest size on offer that would have been enough, if that is less than was held.

    Work that is spread thinly over several cards is left alone: only its code knows if fewer would do.
    """
    fitting = [Size(gpus) for gpus in sizes if gpus >= WHOLE * max(need.active_cards, 1)]
    if need.active_cards <= 1:
        fitting += [
            Size(known[name].share, name)
            for name in profiles
            if name in known
            and not known[name].media
            # A profile's name counts in GB, rounded up.
            and known[name].memory_gib * 950 >= need.memory_mib * MARGIN
            and known[name].compute >= need.compute * MARGIN
        ]
    return min((size for size in fitting if size.gpus < held.gpus), default=None)


def elastic_ceiling(
    *, granted: int, current: int, busiest: float, floor: int, demand: int, headroom_percent: int
) -> int:
    """The next quota: at once up to what is asked for, and halfway down towards measured use.

    `floor` is what commitments and reservations set aside, and `demand` what is running or waiting besides.
    """
    measured = busiest * (1 + headroom_percent / 100)
    target = _whole_cards(max(measured, floor + demand, WHOLE))
    if target < current:
        target = max(target, (current + target) // 2 // WHOLE * WHOLE)
    return min(target, granted)


def _whole_cards(gpus: float) -> int:
    return math.ceil(gpus / WHOLE) * WHOLE
