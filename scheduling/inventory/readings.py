"""A reading of one card or slice, whichever source it came from. None is no data, never zero."""

from typing import NamedTuple

# A device plugin says how many cards it has withdrawn, not which. The first moves no work: it may be on good ones.
SOME_CARD_WITHDRAWN = "The device plugin reports a failed card on its node."
HELD_CARD_WITHDRAWN = "The device plugin reports a failed card, which this slot's run must have."
CARD_UNLISTED = "Its DRA driver no longer offers it as it was."
WITHDRAWN = (SOME_CARD_WITHDRAWN, HELD_CARD_WITHDRAWN, CARD_UNLISTED)
FAULTS = {
    "ecc": "Its memory has errors that could not be corrected.",
    "row_remap": "Its memory has run out of spare rows.",
    "unhealthy": "Its exporter reports it as unhealthy.",
    "lost": "The driver has lost it.",
    "other_model": "It is of another model than the node's other cards.",
}


class Reading(NamedTuple):
    compute: float | None = None  # mean, in percent
    peak: float | None = None  # the highest compute within the period
    traffic: float | None = None  # memory bandwidth, in percent
    memory_mib: float | None = None
    power_w: float | None = None
    power_limit_w: float | None = None
    sliced: bool = False  # a MIG slice, which has no power of its own


def fault_sentence(fault: str) -> str:
    if fault.startswith("xid_"):
        return f"The driver reported XID {fault.removeprefix('xid_')}."
    return FAULTS[fault]
