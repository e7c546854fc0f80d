"""Turns reasons, which are a code and numbers, into sentences."""

from collections.abc import Callable, Mapping
from typing import Any

from common.times import duration_text, moment_of, time_text, with_times_in
from common.units import WHOLE, from_thousandths, to_gib
from scheduling.wording.lacks import LACKS, UNNAMED

Reason = Mapping[str, Any]

FIXED = {
    "no_capable_pool": "No pool can take it.",
    "approved": "It was approved.",
    "cancelled": "It was cancelled.",
    "stopped": "It was stopped, and can be resumed.",
    "resumed": "It was resumed.",
    "restored": "It was restored.",
    "paused": "It is paused, and joins the queue when it is released.",
    "eligible": "It has joined the queue.",
    "purged": "Its data was purged.",
    "overstays": "It has reached its time limit, and stays for as long as an order uses it.",
    "unreachable": "The pool's cluster does not answer.",
    "standby": "This portal is on standby, and starts nothing on clusters and hosts.",
    "stalled": "Berth's scheduler has not got to it: it is down, cannot reach its broker, or is far behind.",
    "provisioning": "The pool is still being set up.",
    "draining": "The pool is being drained.",
    "maintenance": "The pool is in maintenance.",
    "retired": "The pool is retired.",
    "cordoned": "The nodes that could take it are cordoned.",
    "unhealthy": "The nodes or cards that could take it are unhealthy or closed to new work.",
    "price": "It could start somewhere cheaper.",
    "packing": "It fits here too, but the chosen pool keeps more GPUs usable.",
    "burst_cap": "The rented pool has too little of this month's spending cap left for it.",
    "scaled_down": "It needs more nodes than the pool has now. The pool can grow.",
    "not_needed": "Its service no longer needs it.",
    "burst": "Rented capacity is used only when owned pools cannot start it in time.",
    "preempting": "It starts as soon as the work on its GPUs has stopped.",
    "priority": "Its project keeps the room in its quota or commitment for an order of higher priority.",
    "passed_others": (
        "With a longer limit it would have waited behind other projects' orders, and some are waiting now."
    ),
    "being_drained": "What it runs on is being drained, to be taken out of service.",
    "not_replaced": "An extra replica could not be replaced.",
    "rejected": "It was not approved.",
    "cannot_start": "",  # its `cause` says it all
    "start_failed": "It failed to start, and will be tried again.",
    "failover": "It was interrupted, and will be placed again.",
}
KEPT_FOR = {
    "hold": "a reservation",
    "maintenance": "maintenance",
    "commitment": "a commitment",
    "queue": "an order ahead of it",
    "on-demand": "on-demand work",
    "committed": "committed work",
}


def gpus_text(thousandths: int, model: str | None = None) -> str:
    return f"{from_thousandths(thousandths):,} {model + ' ' if model else ''}GPU{'' if thousandths == WHOLE else 's'}"


def _time(seconds: int) -> str:
    return time_text(moment_of(seconds))


def _budget(reason: Reason) -> str:
    unit = " GPU-hours" if reason["unit"] == "gpu-hours" else ""
    window = f" in its window from 1 {reason['since']}" if "since" in reason else ""
    window = f" for its term, until {_time(reason['until'])}" if "until" in reason else window
    whose = f"{reason['of']}'s " if "of" in reason else ""  # both may have one of that name
    step = f"If the steps before it run to their limits, {reason['step']} waits. " if "step" in reason else ""
    return (
        f"{step}The {whose}{reason['kind']} {reason['name']} allows {reason['limit']}{unit}{window}."
        f" {reason['used']} is spent or promised, and this may take {reason['asked']} more."
    )


def quota_text(reason: Reason) -> str:
    """Which quota a reason is about, to start a sentence with."""
    kind = "per-user quota" if reason.get("per_user") else "quota"
    if "parent" in reason:
        return f"The {kind} of the parent project {reason['parent']}"
    return f"The {reason['scope']}'s {kind}"


def _quota(reason: Reason) -> str:
    if "resource" in reason:
        unit = {"cpus": "CPUs without a GPU", "storage_gib": "GiB of storage"}.get(
            reason["resource"], "networks"
        )
        used, asked = (f"{reason[name]:,.3f}".rstrip("0").rstrip(".") for name in ("used", "asked"))
        needs = f"{used} in use, and this order needs {asked}"
        return f"{quota_text(reason)} is {reason['limit']:,} {unit}: {needs}."
    aside = (
        f", {from_thousandths(reason['set_aside'])} set aside for commitments and reservations"
        if reason["set_aside"]
        else ""
    )
    used = f"{from_thousandths(reason['used'])} in use{aside}, and " if reason["used"] or aside else ""
    limit = gpus_text(reason["limit"], reason["model"])
    return f"{quota_text(reason)} is {limit}: {used}this order needs {from_thousandths(reason['asked'])}."


def _commitment(reason: Reason) -> str:
    if not reason["committed"]:
        return "The project has no commitment in force for these GPUs. Choose another plan, or request a commitment."
    used = f"{from_thousandths(reason['used'])} in use, and " if reason["used"] else ""
    asked = from_thousandths(reason["asked"])
    return f"The commitment is for {gpus_text(reason['committed'])}: {used}this order needs {asked}."


def _reservation(reason: Reason) -> str:
    match reason["state"]:
        case "not_started":
            return f"Its reservation starts at {_time(reason['starts_at'])}."
        case "active":
            return f"It runs inside a reservation of {gpus_text(reason['held'])}, until {_time(reason['ends_at'])}."
        case "full":
            return f"Its reservation of {gpus_text(reason['held'])} has no room for it now."
        case "too_small":
            return f"It does not fit on the {gpus_text(reason['held'])} of its reservation."
        case "elsewhere":
            return "Its reservation is in another pool."
    return "Its reservation holds no GPUs."


def _capacity(reason: Reason) -> str:
    if reason["resource"] == "topology":
        return "Enough GPUs are free, but not in the topology that it requires."
    if reason["resource"] != "gpus":
        short = {"cpus": "CPUs", "memory": "memory", "rdma": "RDMA devices"}[reason["resource"]]
        return f"No node that could take it has enough free {short}."
    needs, free = f"It needs {gpus_text(reason['asked'])}", reason["free"]
    count = f"{from_thousandths(free):,} {'is' if free == WHOLE else 'are'}" if free else "none is"
    scattered = ", but not enough of them together" if free >= reason["asked"] else ""
    return f"{needs}, and {count} free where it may run{scattered}."


def _reserved(reason: Reason) -> str:
    until = f" until {_time(reason['until'])}" if reason.get("until") else ""
    return f"The free GPUs are kept for {KEPT_FOR.get(reason['by'], 'other work')}{until}."


def _too_large(reason: Reason, *, of_one_pool: bool = False) -> str:
    resource, asked, most = reason["resource"], reason["asked"], reason["most"]
    if resource == "replicas" and of_one_pool:
        return f"It asks for {asked:,} replicas, and this pool has room for {most:,}."
    if resource == "replicas":
        return f"It asks for {asked:,} replicas, and no pool that it may use has room for more than {most:,}."
    if resource != "rdma":
        asked, most = map(_gib if resource == "memory" else _whole_units, (asked, most))
    unit = {"gpus": "GPUs", "cpus": "CPUs", "memory": "GiB", "rdma": "RDMA devices"}[resource]
    wish = f"A replica asks for {asked} {unit.removesuffix('s') if str(asked) == '1' else unit}"
    if of_one_pool:
        return f"{wish}, and this pool can give it no more than {most}."
    if reason.get("largest"):
        return f"{wish}, and no node has more than {most}."
    if resource == "gpus":
        return f"{wish}, and no node that it may use has more than {most}."
    return f"{wish}, and no node that could otherwise take it has more than {most}."


def _gib(mib: int) -> str:
    return f"{round(to_gib(mib), 2):,}"


def _whole_units(thousandths: int) -> str:
    return f"{from_thousandths(thousandths):,}"


def _updated(reason: Reason) -> str:
    text = f"Revision {reason['revision']} is rolling out, with {reason['image']}."
    return f"{text} It changes {', '.join(reason['variables'])}." if reason.get("variables") else text


def _awaited(order_or_sweep: int | str) -> str:
    return f"order {order_or_sweep}" if isinstance(order_or_sweep, int) else f"sweep {order_or_sweep}"


def _dependency(reason: Reason) -> str:
    if "results_of" in reason:
        return f"It was to start from the results of order {reason['results_of']}."
    if "failed" in reason:
        return f"It was to follow {_awaited(reason['failed'])}, which did not succeed."
    names = list(map(_awaited, reason["after"]))
    if more := reason["count"] - len(names):
        names.append(f"{more:,} more")
    listed = f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
    return f"It joins the queue once {listed} {'have' if len(names) > 1 else 'has'} succeeded."


def _not_extended(reason: Reason) -> str:
    more_s, most = reason["most_s"] - (reason["limit_s"] or 0), duration_text(reason["most_s"])
    if more_s <= 0:
        return f"Its time limit cannot be longer. {sentence(reason['because'])}"
    more = f", which is {duration_text(more_s)} more" if reason["limit_s"] else ""
    return f"Its time limit can be at most {most}{more}. {sentence(reason['because'])}"


def _limit_changed(reason: Reason) -> str:
    before = f" from {duration_text(reason['before_s'])}" if reason["before_s"] else ""
    return f"Its time limit was changed{before} to {duration_text(reason['limit_s'])}."


def _needed(reason: Reason) -> str:
    by = "the order at the head of the queue" if reason["by"] == "queue" else KEPT_FOR[reason["by"]]
    return f"After that, what it runs on is needed for {by}."


def _exit(reason: Reason) -> str:
    return "It failed." if reason["exit_code"] is None else f"It exited with code {reason['exit_code']}."


WORDED: dict[str, Callable[[Reason], str]] = {
    "quota": _quota,
    "commitment": _commitment,
    "reservation": _reservation,
    "capacity": _capacity,
    "reserved": _reserved,
    "too_large": _too_large,
    "exit": _exit,
    "dependency": _dependency,
    "no_start": lambda reason: f"No start is in sight for the step {reason['step']}.",
    "schedule_paused": lambda reason: f"It was paused by {reason['by']}.",
    "owner_left": lambda reason: (
        f"{reason['owner']} may no longer order in its project. Whoever resumes it becomes its owner."
    ),
    "missed": lambda reason: (
        f"Berth did not get to it in time. No time that was due before {_time(reason['until'])} is run."
    ),
    "overlap": lambda reason: f"The run of {_time(reason['due_at'])} had not ended.",
    "not_before": lambda reason: f"It joins the queue at {_time(reason['at'])}.",
    "budget": _budget,
    "suspended": lambda reason: (
        f"The organisation is suspended, so nothing new starts. {reason['why']}".rstrip()
    ),
    "residency": lambda reason: (
        f"The organisation's work must stay in {reason['zones']}, and what it asks for is not there."
    ),
    "gpu_memory": lambda reason: (
        f"It needs {_gib(reason['asked'])} GiB of GPU memory,"
        f" and no GPU that it may use has more than {_gib(reason['most'])}."
    ),
    "no_price": lambda reason: (
        f"{reason['what']} has no {reason['plan']} price where it could run. An operator can set one."
    ),
    "backoff": lambda reason: f"Its last try failed. The next is at {_time(reason['until'])}.",
    "preempted": lambda reason: (
        f"It was preempted for {KEPT_FOR.get(reason['by'], 'other work')},"
        f" with {duration_text(reason['notice_s'])} to checkpoint, and is queued again."
    ),
    "placed": lambda reason: f"It was placed in pool {reason['pool']} at {reason['site']}.",
    "scaling_up": lambda reason: f"Pool {reason['pool']} has asked for more nodes for it.",
    "scale_up_failed": lambda reason: (
        f"The nodes for pool {reason['pool']} did not arrive, and the request is withdrawn."
        " It keeps its place in the queue."
    ),
    "rescaled": lambda reason: f"Replicas: {reason['replicas']}. Requests waiting: {reason['queue']:,}.",
    "time_limit": lambda reason: f"It reached its time limit of {duration_text(reason['limit_s'])}.",
    "lease_ended": lambda reason: f"Its lease could not be renewed. {sentence(reason['because'])}",
    "no_surge": lambda reason: (
        f"It is down while its replica is replaced: a second cannot start. {reason['cause']}"
    ),
    "never_ready": lambda reason: f"It did not answer on its port within {duration_text(reason['limit_s'])}.",
    "yields": lambda reason: f"It must leave by {_time(reason['at'])}, when a commitment needs the room.",
    "updated": _updated,
    "not_extended": _not_extended,
    "limit_changed": _limit_changed,
    "needed": _needed,
    "longest_limit": lambda reason: (
        f"{reason['service']} runs for at most {duration_text(reason['limit_s'])}."
    ),
    "reservation_ends": lambda reason: f"Its reservation ends at {_time(reason['at'])}. Extend that first.",
    "signalled": lambda reason: f"It is sent SIG{reason['signal']}, ahead of its time limit.",
    "prioritised": lambda reason: f"Its priority was set to {reason['priority']}.",
    "scaled": lambda reason: (
        f"Its replicas were changed from {reason['before']:,} to {reason['replicas']:,}."
    ),
    "front": lambda reason: f"An operator moved it to the front of its tier: {reason['why']}",
    "gave_up": lambda reason: f"It was given up after {reason['attempts']} failed tries.",
}


# Where the usual sentence would be about all pools.
OF_ONE_POOL: dict[str, Callable[[Reason], str]] = {
    "too_large": lambda reason: _too_large(reason, of_one_pool=True),
    "gpu_memory": lambda reason: (
        f"It needs {_gib(reason['asked'])} GiB of GPU memory, and this pool can give it {_gib(reason['most'])}."
    ),
    "residency": lambda reason: (
        f"The organisation's work must stay in {reason['zones']}, and this pool is not there."
    ),
}


def sentence(reason: Reason, *, of_one_pool: bool = False) -> str:
    """A reason may bring its own `message`, or a `cause` to follow the usual one."""
    code = reason["code"]
    if reason.get("message"):
        return with_times_in(str(reason["message"]))
    if code == "no_capable_pool" and reason.get("lacks") in LACKS:
        text = LACKS[reason["lacks"]][of_one_pool].format_map(UNNAMED | reason.get("names", {}))
    elif word := (of_one_pool and OF_ONE_POOL.get(code)) or WORDED.get(code):
        text = word(reason)
    else:
        text = FIXED.get(code, f"{code.replace('_', ' ').capitalize()}.")
    return f"{text} {with_times_in(reason.get('cause') or '')}".strip()
