"""The scheduling engine: a snapshot and a time go in, decisions with reasons come out."""

from scheduling.engine.admission import admit
from scheduling.engine.cycle import decide
from scheduling.engine.decisions import Decisions, Eviction, Explanation, Reason, Share, Start, Verdict, Wait
from scheduling.engine.durations import Finished
from scheduling.engine.forecast import Estimate, Forecast
from scheduling.engine.mig import MigProfile
from scheduling.engine.reservations import CardsRequest, HeldCards, pick_cards
from scheduling.engine.shares import share_table
from scheduling.engine.simulation import Run, Simulation
from scheduling.engine.snapshot import (
    WHOLE,
    Arrival,
    Assignment,
    Bounds,
    Card,
    Choice,
    Commitment,
    Exclusion,
    ForeignCard,
    GpuModel,
    Node,
    Organisation,
    Plan,
    Policy,
    Pool,
    Project,
    Queueing,
    Quota,
    Request,
    Reservation,
    Running,
    Shape,
    Snapshot,
    Topology,
)
from scheduling.engine.state import State
from scheduling.engine.steps import Step
from scheduling.engine.time_limits import extension_obstacle, is_decided_by_queue
from scheduling.engine.usage import Usage
from scheduling.engine.window_search import earliest_possible, earliest_window
