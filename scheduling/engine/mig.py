"""The geometry of partitions, such as MIG slices. One takes adjacent memory slices, from set starts only."""

from collections.abc import Iterable
from typing import NamedTuple

MEDIA = 1 << 16  # in a card's mask of taken memory slices, stands for its media engines


class MigProfile(NamedTuple):
    name: str
    memory_slices: int
    starts: tuple[int, ...]
    share: int  # thousandths of the card, as counted in quota, fairness and price
    memory_gib: int
    media: bool = False  # takes the card's media engines, which only one slice can have

    def mask(self, start: int) -> int:
        return ((1 << self.memory_slices) - 1) << start | (MEDIA if self.media else 0)


class Geometry:
    """A model's profiles, and what follows from them."""

    def __init__(self, profiles: Iterable[MigProfile] = (), *, on_demand: bool = True) -> None:
        self.profiles = {profile.name: profile for profile in profiles}
        self.on_demand = on_demand  # an idle card can be cut, where its pool allows
        self._starts: dict[tuple[tuple[str, ...], str], tuple[int, ...]] = {}
        self._open: dict[int, int] = {}

    def advertised_starts(self, layout: tuple[str, ...], name: str) -> tuple[int, ...]:
        """Where the slices called `name` lie, if a card's advertised slices are laid end to end."""
        if (layout, name) not in self._starts:
            starts, offset = [], 0
            for advertised in layout:
                if advertised == name:
                    starts.append(offset)
                profile = self.profiles.get(advertised)
                offset += profile.memory_slices if profile else 1
            self._starts[layout, name] = tuple(starts)
        return self._starts[layout, name]

    def mask(self, name: str, start: int) -> int:
        profile = self.profiles.get(name)
        return profile.mask(start) if profile else 1 << start

    def open_placements(self, taken: int) -> int:
        """How many placements of any profile a card still allows: the measure of how well it is packed."""
        if taken not in self._open:
            profiles = [profile for profile in self.profiles.values() if not profile.media]
            self._open[taken] = sum(not one.mask(start) & taken for one in profiles for start in one.starts)
        return self._open[taken]


NO_PARTITIONS = Geometry()
