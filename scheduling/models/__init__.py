from scheduling.models.estate import BackendName, Device, Health, Lifecycle, Node, Pool
from scheduling.models.orders import (
    ENDED,
    LIVE,
    PLACED,
    Attachment,
    BeyondCommitment,
    Order,
    OrderEvent,
    Revision,
    State,
    Topology,
)
from scheduling.models.placements import GRACE_S, Allocation, Placement
from scheduling.models.policy import EngineMemory, IdleMode, Policy
from scheduling.models.quotas import Quota
from scheduling.models.reservations import Reservation
from scheduling.models.secrets import Secret

__all__ = [
    "ENDED",
    "GRACE_S",
    "LIVE",
    "PLACED",
    "Allocation",
    "Attachment",
    "BackendName",
    "BeyondCommitment",
    "Device",
    "EngineMemory",
    "Health",
    "IdleMode",
    "Lifecycle",
    "Node",
    "Order",
    "OrderEvent",
    "Placement",
    "Policy",
    "Pool",
    "Quota",
    "Reservation",
    "Revision",
    "Secret",
    "State",
    "Topology",
]
