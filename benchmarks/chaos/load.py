"""The seeded load: orders, sweeps and chains, and what their customers do with them."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

from benchmarks.chaos.nodes import OUTPUT
from benchmarks.rig import JOB

# Such a job needs more than it asked for, so it succeeds only by its extension.
FIRST_LIMIT_S, LONG_JOB_S, EXTENDED_LIMIT_S = 12, 15, 600
# Each round of the load has all of these, in a new order, so that a short run lacks none.
ROUND = (
    *["order"] * 22,
    *["sweep"] * 9,
    *["order with files"] * 2,
    *["extended at once", "extended while it runs", "extended while it runs"],
    *["chain", "chain with files"],
)


@dataclass(frozen=True)
class Wish:
    """One request."""

    key: str
    route: str
    body: dict[str, Any]
    repeated: bool  # its answer is thrown away, as if lost, and it is sent again
    cancelled: bool
    followed: bool  # its first order's log is read as it is written
    upload: bytes = b""
    extended: str = ""  # when
    follows: dict[str, list[str]] = field(default_factory=dict)  # a chain's steps, by name


def wishes(random: Random, orders: int, projects: list[str]) -> list[Wish]:
    found: list[Wish] = []
    while orders:
        for sort in random.sample(ROUND, len(ROUND)):
            count = min(orders, {"sweep": 5, "chain": 4, "chain with files": 3}.get(sort, 1))
            if count:
                found.append(_wish(random, len(found), sort, count, random.choice(projects)))
                orders -= count
    return found


def _wish(random: Random, number: int, sort: str, count: int, project: str) -> Wish:
    body: dict[str, Any] = JOB | {
        "project": project,
        "plan": random.choice(("on-demand", "on-demand", "preemptible")),
        "gpus": random.choice((1, 1, 1, 2, 4)),
        "replicas": random.choice((1,) * 9 + (2,)),
        "command": ["sleep", str(random.randint(1, 3))],
    }
    route, follows, has_files = "orders/", {}, sort.endswith("with files")
    extended = sort.removeprefix("extended ") if sort.startswith("extended") else ""
    if has_files:
        body["outputs"] = [OUTPUT]
    if extended:
        body |= {"command": ["sleep", str(LONG_JOB_S)], "time_limit_s": FIRST_LIMIT_S, "gpus": 1}
    if sort == "sweep":
        route, body["variants"] = "sweeps/", [{}] * count
    if sort.startswith("chain"):
        names = [f"step-{step}" for step in range(count)]
        follows = {
            name: random.sample(names[:step], min(step, random.randint(1, 2)))
            for step, name in enumerate(names)
        }
        route, body["steps"] = "chains/", [{"name": name, "after": follows[name]} for name in names]
    return Wish(
        f"wish-{number}",
        route,
        body,
        repeated=number % 10 == 0,
        cancelled=number % 20 == 7 and not extended,
        followed=number % 10 == 3,
        upload=random.randbytes(20_000) if has_files else b"",
        extended=extended,
        follows=follows,
    )


def templates(projects: list[str]) -> list[tuple[dict[str, Any], int]]:
    """What the schedules order each minute, and how many orders that is: a job, a sweep and a chain."""
    sorts: dict[str, tuple[dict[str, Any], int]] = {
        "job": ({}, 1),
        "sweep": ({"variants": [{}, {}]}, 2),
        "chain": ({"steps": [{"name": "first"}, {"name": "second"}]}, 2),
    }
    job = JOB | {"gpus": 1, "command": ["sleep", "1"]}
    return [
        ({"name": name, "body": job | {"project": project, "env": {"SCHEDULE": name}}, **more}, count)
        for (name, (more, count)), project in zip(sorts.items(), projects, strict=False)
    ]
