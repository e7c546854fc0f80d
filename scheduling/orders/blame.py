"""The one table of failures: whose fault each is, and what is retried, charged, closed and said.

Back ends only name the `Cause`. `failures.py` acts on its rule.
"""

from collections.abc import Iterable
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from scheduling.models import Order
from scheduling.orders.evidence import Cause, Ending


class Blame(StrEnum):
    ORDER = "order"
    CARD = "card"  # the report of its fault closes the card
    NODE = "node"
    POOL = "pool"  # the cluster, a registry, or nobody that the evidence names


class Retry(Enum):
    NEVER = auto()
    AS_ORDERED = auto()  # up to the order's `max_retries`
    ANYWHERE = auto()  # after a backoff, up to the policy's caps
    ELSEWHERE = auto()  # the same, avoiding that node


class Charge(Enum):
    NOTHING = auto()  # its program never ran, so the meter does not start
    TIME_RUN = auto()  # until it ended, or until the last sign of life of a node that is silent


class Quarantine(Enum):
    """Whether it counts towards the node's quarantine."""

    NO = auto()
    YES = auto()
    IF_IT_STARTS_ELSEWHERE = auto()  # only that shows that the order was not at fault


class Rule(NamedTuple):
    blame: Blame
    retry: Retry
    charge: Charge
    sentence: str  # the cause and the next step
    quarantine: Quarantine = Quarantine.NO


def _bad_order(sentence: str) -> Rule:
    return Rule(Blame.ORDER, Retry.NEVER, Charge.NOTHING, sentence)


def _crash(sentence: str) -> Rule:
    return Rule(Blame.ORDER, Retry.AS_ORDERED, Charge.TIME_RUN, sentence)


def _not_started(sentence: str) -> Rule:
    return Rule(Blame.POOL, Retry.ANYWHERE, Charge.NOTHING, sentence)


def _bad_node(sentence: str, quarantine: Quarantine) -> Rule:
    return Rule(Blame.NODE, Retry.ELSEWHERE, Charge.NOTHING, sentence, quarantine)


def _interrupted(blame: Blame, retry: Retry, sentence: str) -> Rule:
    return Rule(blame, retry, Charge.TIME_RUN, sentence)


RULES: dict[Cause, Rule] = {
    Cause.EXIT: _crash("its log may say why."),
    Cause.OUT_OF_MEMORY: _crash("it ran out of memory: order more, or use less."),
    Cause.KILLED: _crash("it was killed, most likely for want of memory: order more, or use less."),
    Cause.CRASH_LOOP: _crash("it keeps crashing: see its log."),
    Cause.DISK_FULL: Rule(
        Blame.ORDER,
        Retry.NEVER,
        Charge.TIME_RUN,
        "it filled its own disk space: write large files to a volume.",
    ),
    Cause.BAD_REQUEST: _bad_order("{detail}"),
    Cause.FILES_NOT_COPIED: _bad_order("its files could not be copied in: {detail}"),
    Cause.IMAGE_INVALID: _bad_order("the image name {image} is not valid: write it as registry/name:tag."),
    Cause.IMAGE_NOT_FOUND: _bad_order("the image {image} was not found: check its name and tag."),
    Cause.IMAGE_DENIED: _bad_order(
        "the image {image} is private or does not exist: check the name and the registry credential."
    ),
    Cause.IMAGE_PLATFORM: _bad_order(
        "the image {image} or its program is not built for this node's processor: use a build that is,"
        " or give the order the image's architecture."
    ),
    Cause.IMAGE_USER: _bad_order("the image {image} names a user that it lacks: correct its USER."),
    Cause.NO_COMMAND: _bad_order("the image {image} has no command of its own: give the order one."),
    Cause.PROGRAM_NOT_FOUND: _bad_order(
        "{program} was not found in the image {image}: check the command, or use an image that has it."
    ),
    Cause.PROGRAM_NOT_EXECUTABLE: _bad_order(
        "{program} is not executable in the image {image}: check the command and the file's mode."
    ),
    Cause.DRIVER_TOO_OLD: _bad_order(
        "the image {image} needs {detail}, which the node's NVIDIA driver does not support:"
        " use an image for an older CUDA, or ask an operator for a newer driver."
    ),
    Cause.PULL_FAILED: _not_started("the image {image} cannot be pulled for now: {detail}."),
    Cause.REFUSED: _not_started("the pool refused it: {detail}"),
    Cause.START_TIMEOUT: _not_started("it did not start in time. {detail}"),
    Cause.NODE_REFUSED: _bad_node("the node turned it away ({detail}).", Quarantine.NO),
    Cause.START_ERROR: _bad_node(
        "its container could not be started: {detail}", Quarantine.IF_IT_STARTS_ELSEWHERE
    ),
    Cause.GPUS_UNAVAILABLE: _bad_node("the node could not give it its GPUs.", Quarantine.YES),
    Cause.NODE_BROKEN: _bad_node("the node could not be prepared for it.", Quarantine.YES),
    Cause.IMAGING_FAILED: _bad_node(
        "the machine could not be imaged: check that the site offers {image}.",
        Quarantine.IF_IT_STARTS_ELSEWHERE,
    ),
    Cause.GPU_FAILED: _interrupted(Blame.CARD, Retry.ANYWHERE, "one of its GPUs failed."),
    Cause.NODE_LOST: _interrupted(Blame.NODE, Retry.ELSEWHERE, "its node failed."),
    Cause.EVICTED: _interrupted(Blame.NODE, Retry.ELSEWHERE, "its node ran short of resources."),
    Cause.REMOVED: _interrupted(Blame.POOL, Retry.ANYWHERE, "it was removed from the pool, not by Berth."),
    Cause.DATA_LOST: _interrupted(
        Blame.NODE, Retry.NEVER, "its data is gone from its host: order a new volume."
    ),
    Cause.VM_CRASHED: _interrupted(Blame.POOL, Retry.ANYWHERE, "its virtual machine crashed."),
}
PULLING = "Pulling its image."
MAX_DETAIL_LENGTH = 500


def root_cause(endings: Iterable[Ending]) -> Ending | None:
    """Of the replicas' failures, the one to report. When one is lost the others crash, so an exit comes last."""
    return min(endings, key=lambda ending: (ending.cause == Cause.EXIT, ending.at), default=None)


def failure_sentence(order: Order, ending: Ending) -> str:
    """What the customer reads. A gang's names the replica and the node."""
    assert ending.cause
    text = RULES[ending.cause].sentence.format(
        image=order.image,
        program=f"the program {order.command[0][:200]}" if order.command else "the image's entry point",
        detail=" ".join(ending.detail.split())[:MAX_DETAIL_LENGTH],
    )
    if order.replicas > 1 and ending.replica is not None:
        where = f" on node {ending.node}" if ending.node else ""
        return f"Replica {ending.replica}{where}: {text}".strip()
    return (text[:1].upper() + text[1:]).strip()
