"""MIG geometry, from NVIDIA's MIG user guide. A slice takes adjacent memory slices, from set starts only."""

from dataclasses import dataclass
from functools import cache

from scheduling.engine.snapshot import WHOLE

MEDIA = 1 << 16  # in a card's mask of taken memory slices, stands for its media engines


@dataclass(frozen=True, slots=True)
class MigProfile:
    name: str
    memory_slices: int
    starts: tuple[int, ...]
    share: int  # thousandths of the card, as counted in quota, fairness and price
    memory_gib: int
    media: bool = False  # takes the card's media engines, which only one slice can have

    def mask(self, start: int) -> int:
        return ((1 << self.memory_slices) - 1) << start | (MEDIA if self.media else 0)


# GiB of the 1g, double-memory 1g, 2g, 3g and 4g, and 7g profiles.
_SEVEN_WAY_SIZES = {
    "A100-40GB": (5, 10, 10, 20, 40),
    "A100-80GB": (10, 20, 20, 40, 80),
    "H100-80GB": (10, 20, 20, 40, 80),
    "H100-NVL-94GB": (12, 24, 24, 47, 94),
    "H200-141GB": (18, 35, 35, 71, 141),
    "B200-180GB": (23, 45, 45, 90, 180),
}


def _profile(
    compute: int, gib: int, slices: int, of: int, starts: tuple[int, ...], media: bool = False
) -> MigProfile:
    name = f"{compute}g.{gib}gb" + ("+me" if media else "")
    return MigProfile(name, slices, starts, WHOLE * slices // of, gib, media)


@cache
def mig_profiles(model: str) -> dict[str, MigProfile]:
    """A model's profiles by name; empty if it has no MIG."""
    profiles = []
    if model in _SEVEN_WAY_SIZES:
        one, double, two, half, whole = _SEVEN_WAY_SIZES[model]
        profiles = [
            _profile(1, one, 1, 8, tuple(range(7))),
            _profile(1, one, 1, 8, tuple(range(7)), media=True),
            _profile(1, double, 2, 8, (0, 2, 4, 6)),
            _profile(2, two, 2, 8, (0, 2, 4)),
            _profile(3, half, 4, 8, (0, 4)),
            _profile(4, half, 4, 8, (0,)),
            _profile(7, whole, 8, 8, (0,)),
        ]
    elif model == "A30-24GB":
        profiles = [
            _profile(1, 6, 1, 4, (0, 1, 2, 3)),
            _profile(1, 6, 1, 4, (0, 1, 2, 3), media=True),
            _profile(2, 12, 2, 4, (0, 2)),
            _profile(2, 12, 2, 4, (0, 2), media=True),
            _profile(4, 24, 4, 4, (0,)),
        ]
    return {profile.name: profile for profile in profiles}


def mig_profile(model: str, name: str) -> MigProfile | None:
    return mig_profiles(model).get(name)


@cache
def advertised_starts(model: str, layout: tuple[str, ...], name: str) -> tuple[int, ...]:
    """Where the slices called `name` lie, if a card's advertised slices are laid end to end."""
    starts, offset = [], 0
    for advertised in layout:
        if advertised == name:
            starts.append(offset)
        profile = mig_profile(model, advertised)
        offset += profile.memory_slices if profile else 1
    return tuple(starts)


def slice_mask(model: str, name: str, start: int) -> int:
    profile = mig_profile(model, name)
    return profile.mask(start) if profile else 1 << start


@cache
def open_placements(model: str, taken: int) -> int:
    """How many placements of any profile a card still allows: the measure of how well it is packed."""
    profiles = [profile for profile in mig_profiles(model).values() if not profile.media]
    return sum(not profile.mask(start) & taken for profile in profiles for start in profile.starts)
