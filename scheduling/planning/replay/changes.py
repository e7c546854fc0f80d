"""Applies a what-if's changes to a scenario."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from common.errors import invalid
from scheduling.engine import WHOLE, Node, Organisation, Project, Quota, Snapshot
from scheduling.engine.snapshot import HOUR, SCALED_DOWN
from scheduling.planning.replay.scenario import Part, Scaling, Scenario, is_usable

NO_SCALING = "off"


@dataclass(frozen=True, kw_only=True)
class Changes:
    """Whatever is not given stays as it is. `pool` is where nodes are added or scaled: by default, the largest."""

    pool: str = ""
    add_nodes: int = 0
    preset: str = ""
    quotas: Mapping[str, float | None] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    half_life_hours: int | None = None
    max_wait_hours: int | None = None
    hold_cap_percent: int | None = None

    def phrases(self) -> list[str]:
        nodes = f"{abs(self.add_nodes):,} {'more' if self.add_nodes > 0 else 'fewer'} node"
        where = f" in {self.pool}" if self.pool else ""
        phrases = [
            self.add_nodes and f"{nodes}{'s' * (abs(self.add_nodes) > 1)}{where}",
            self.preset and f"scaling {self.preset}{where}",
            *(
                f"no quota for {name}" if gpus is None else f"a quota of {gpus:g} for {name}"
                for name, gpus in self.quotas.items()
            ),
            *(f"a weight of {weight:g} for {name}" for name, weight in self.weights.items()),
            self.half_life_hours and f"a half-life of {self.half_life_hours:,} h",
            self.max_wait_hours and f"a maximum wait of {self.max_wait_hours:,} h",
            self.hold_cap_percent is not None and f"a reservation cap of {self.hold_cap_percent}%",
        ]
        return [phrase for phrase in phrases if isinstance(phrase, str) and phrase]


def part_named(scenario: Scenario, name: str) -> tuple[str, Part]:
    if not name and scenario.parts:
        burst = {pool.id for pool in scenario.snapshot.pools if pool.burst}
        return max(
            scenario.parts.items(),
            key=lambda item: (
                item[1].pool not in burst,
                sum(len(node.cards) for node in nodes_of(scenario.snapshot, item[1])),
            ),
        )
    for known, part in scenario.parts.items():
        if known.casefold() == name.casefold():
            return known, part
    if not scenario.parts:
        raise invalid("pool", "There are no GPU nodes to replay on.")
    raise invalid("pool", f"There is no {name!r} with GPU nodes. Choose from {', '.join(scenario.parts)}.")


def with_pool_named(scenario: Scenario, changes: Changes) -> Changes:
    """Says which pool is meant, unless there is only one."""
    name, _ = part_named(scenario, changes.pool)
    return replace(changes, pool=name if len(scenario.parts) > 1 else "")


def nodes_of(snapshot: Snapshot, part: Part) -> list[Node]:
    return [
        node
        for node in snapshot.nodes
        if node.pool == part.pool and part.model in (None, node.model) and node.cards and is_usable(node)
    ]


def changed(scenario: Scenario, changes: Changes) -> Scenario:
    _, part = part_named(scenario, changes.pool)
    snapshot, scalings = scenario.snapshot, dict(scenario.scalings)
    policy = snapshot.policy
    policy = replace(
        policy,
        half_life_s=(changes.half_life_hours or 0) * HOUR or policy.half_life_s,
        max_wait_s=(changes.max_wait_hours or 0) * HOUR or policy.max_wait_s,
    )
    snapshot = replace(snapshot, policy=policy)
    if changes.preset == NO_SCALING:
        scalings.pop(part.pool, None)
        nodes = [
            replace(node, closed=None) if (node.pool, node.closed) == (part.pool, SCALED_DOWN) else node
            for node in snapshot.nodes
        ]
        snapshot = replace(snapshot, nodes=nodes)
    elif changes.preset:
        scalings[part.pool] = scalings.get(part.pool, Scaling(changes.preset))._replace(preset=changes.preset)
    for name, gpus in changes.quotas.items():
        snapshot = _with_quota(snapshot, *_tenant(scenario, name, "quotas"), gpus)
    for name, weight in changes.weights.items():
        snapshot = _with_weight(snapshot, *_tenant(scenario, name, "weights"), weight)
    cap = scenario.hold_cap_percent if changes.hold_cap_percent is None else changes.hold_cap_percent
    scenario = replace(scenario, snapshot=snapshot, scalings=scalings, hold_cap_percent=cap)
    return resized(scenario, part, changes.add_nodes)


def _usual_node(nodes: list[Node]) -> Node:
    """One of the commonest build."""

    def build(node: Node) -> tuple[object, ...]:
        return node.model, len(node.cards), node.cpus, node.memory_mib

    counts = Counter(map(build, nodes))
    return max(nodes, key=lambda node: (counts[build(node)], len(node.cards)))


def resized(scenario: Scenario, part: Part, added: int) -> Scenario:
    """New nodes are like the usual one, in a rack of their own. Of old ones, the last that are idle go first."""
    if not added:
        return scenario
    snapshot = scenario.snapshot
    own = nodes_of(snapshot, part)
    if len(own) + added < 1:
        raise invalid("add_nodes", f"It has {len(own):,} nodes, and must keep one.")
    if added < 0:
        busy = {assignment.node for work in snapshot.running for assignment in work.assignments}
        gone = {node.id for node in sorted(own, key=lambda node: (node.id in busy, -node.id))[:-added]}
        nodes = [node for node in snapshot.nodes if node.id not in gone]
    else:
        like, first = _usual_node(own), max(node.id for node in snapshot.nodes) + 1
        cards = tuple(card._replace(healthy=True) for card in like.cards)
        new = Node(
            0,
            like.pool,
            like.model,
            cards,
            like.cpus,
            like.memory_mib,
            like.rdma,
            like.rack and "added",
            like.fabric,
            architecture=like.architecture,
            exact_devices=like.exact_devices,
        )
        size = sum(node.clique == like.clique for node in own)  # cliques are bought whole
        nodes = [*snapshot.nodes]
        for number in range(added):
            nodes.append(
                replace(new, id=first + number, clique=like.clique and f"added-{first}-{number // size}")
            )
    return replace(scenario, snapshot=replace(snapshot, nodes=nodes))


def _tenant(scenario: Scenario, name: str, field: str) -> tuple[int, int | None]:
    if name not in scenario.tenants:
        close = get_close_matches(name, scenario.tenants, n=1)
        raise invalid(field, f"There is no tenant {name!r}.{f' Did you mean {close[0]}?' if close else ''}")
    return scenario.tenants[name]


def _with_quota(snapshot: Snapshot, organisation: int, project: int | None, gpus: float | None) -> Snapshot:
    """It takes the place of all the tenant's own, those for one model included, but of no per-user one."""
    quotas = [
        row
        for row in snapshot.quotas
        if row.per_user or (row.organisation, row.project) != (organisation, project)
    ]
    if gpus is not None:
        quotas.append(Quota(organisation, round(gpus * WHOLE), project))
    return replace(snapshot, quotas=quotas)


def _with_weight(snapshot: Snapshot, organisation: int, project: int | None, weight: float) -> Snapshot:
    if project is None:
        others = [row for row in snapshot.organisations if row.id != organisation]
        return replace(snapshot, organisations=[*others, Organisation(organisation, weight)])
    siblings = [row for row in snapshot.projects if row.id != project]
    parent = next((row.parent for row in snapshot.projects if row.id == project), None)
    return replace(snapshot, projects=[*siblings, Project(project, organisation, weight, parent)])
