"""The models of the estate, orders, placements, reservations, quotas and the policy."""

from scheduling.models.capabilities import HostAbilities
from scheduling.models.chains import Chain, ChainState, Dependency
from scheduling.models.claims import ClusterClaim
from scheduling.models.estate import (
    NODE_LOST_AFTER,
    BackendName,
    Device,
    EstateChange,
    GpuMode,
    Health,
    Lifecycle,
    MountAccess,
    Node,
    Pool,
)
from scheduling.models.files import Chunk, Snapshot, Transfer
from scheduling.models.forecasts import KeptForecast
from scheduling.models.hosts import Agent, HostVolume, JoinToken, Machine, Replica
from scheduling.models.logs import Log, LogChunk
from scheduling.models.named_services import NamedService, ServiceKey
from scheduling.models.orders import (
    ENDED,
    LIVE,
    PLACED,
    RETENTION_DAYS,
    Attachment,
    BeyondCommitment,
    Deferral,
    Order,
    OrderEvent,
    Revision,
    Signal,
    State,
    Topology,
)
from scheduling.models.placements import DRAIN_S, GRACE_S, Allocation, Placement
from scheduling.models.planning import UploadedTrace, WhatIf
from scheduling.models.policy import EngineMemory, IdleMode, Policy
from scheduling.models.quotas import Quota
from scheduling.models.reports import OpenRun, OrderDay, SavedReport, StatementRowSum, SumsMark, TenantDay
from scheduling.models.requests import QuotaRequest
from scheduling.models.reservations import (
    HOLDING,
    CalendarFeed,
    HeldDevice,
    MaintenanceWindow,
    Repeat,
    Reservation,
    ReservationSeries,
    ReservationState,
)
from scheduling.models.schedules import Schedule, ScheduleRun
from scheduling.models.secrets import Secret
from scheduling.models.shared import SharedValue
from scheduling.models.storage import StorageMark, StoredKind, StoredObject
from scheduling.models.supply import IdleCost, NodeGroup, NodeGroupStatus, ReplicaScaling, ScaleUp
from scheduling.models.telemetry import Activity, GpuUse, IdleNotice, TelemetrySource
from scheduling.models.templates import OrderTemplate
