import pickle
import random
from dataclasses import replace

import pytest

from scheduling.engine import (
    WHOLE,
    Card,
    Plan,
    Pool,
    Topology,
    decide,
)
from tests.scheduling.engine.builders import (
    DAY,
    H100,
    HOUR,
    NOW,
    adding,
    commitment,
    cycle,
    estate,
    node,
    order,
    quota,
    reservation,
    simulation,
    started,
    without,
)

SEEDS = range(40)


def random_estate(chance):
    nodes, linked = [], chance.random() < 0.5
    for id in range(1, chance.randint(3, 7)):
        cards = [Card(n, chance.random() > 0.03, n // 2, n // 4) for n in range(chance.choice([4, 8, 8]))]
        model = chance.choice([H100, H100, "L40S"])
        nodes.append(
            node(
                id,
                pool=chance.choice([1, 1, 2]),
                model=model,
                cards=cards,
                cpus=64,
                rdma=2,
                rack=chance.choice("ab"),
                clique=f"c{id // 4}" if linked else "",
            )
        )
    return estate(
        nodes,
        pools=[
            Pool(1, time_slicing=True, dynamic_mig=True),
            Pool(2, opaque=True, dedicated_to=chance.choice([None, 2])),
        ],
        quotas=[quota(chance.randint(8, 16)), quota(chance.randint(1, 6), tenant=2, project=20, model=H100)],
        commitments=[commitment(chance.choice([2, 8]))],
        reservations=[reservation(1, range(3), NOW + HOUR, NOW + 3 * HOUR, tenant=3)],
    )


def random_order(chance, now):
    tenant = chance.randint(1, 3)
    size = chance.choice(
        [{"gpus": gpus} for gpus in (0, 0.25, 0.6, 1, 1, 2, 4, 8)]
        + [{"gpus": 0.25, "mig_profile": "2g.20gb"}]
    )
    plan = chance.choice(
        [
            Plan.ON_DEMAND,
            Plan.PREEMPTIBLE,
            Plan.PREEMPTIBLE,
            Plan.COMMITTED if tenant == 1 else Plan.ON_DEMAND,
        ]
    )
    return order(
        **size,
        replicas=chance.choice([1, 1, 1, 2, 3]),
        tenant=tenant,
        cpus=chance.choice([1, 4, 30]),
        rdma=chance.choice([0, 0, 1]),
        plan=plan,
        beyond_commitment=chance.choice([None, Plan.ON_DEMAND, Plan.PREEMPTIBLE]),
        topology=chance.choice(list(Topology)),
        limit_s=chance.choice([600, HOUR, DAY, None]),
        submitted_at=now,
        reservation=1 if tenant == 3 and chance.random() < 0.1 else None,
    )


def history(seed):
    """Cycles on a random estate, as (time, snapshot, decisions, next snapshot)."""
    chance = random.Random(seed)
    snapshot = random_estate(chance)
    for now in range(NOW, NOW + 2 * HOUR, 600):
        over = [
            one
            for one in snapshot.running
            if (one.ends_at or now + 1) <= now or chance.random() < (0.6 if one.stopping else 0.1)
        ]
        before = adding(
            without(snapshot, *(one.id for one in over)), *(random_order(chance, now) for _ in range(5))
        )
        decisions, snapshot = cycle(before, now)
        yield now, before, decisions, snapshot


def nodes_of(one):
    return {assignment.node for assignment in one.assignments}


def gpus_of(running):
    return sum(len(assignment.cards) * assignment.share for one in running for assignment in one.assignments)


def assert_nothing_is_overfilled(snapshot):
    for row in snapshot.nodes:
        here = [
            (one, assignment)
            for one in snapshot.running
            for assignment in one.assignments
            if assignment.node == row.id
        ]
        assert sum(one.shape.cpus for one, _ in here) <= row.cpus
        assert sum(one.shape.rdma for one, _ in here) <= row.rdma
        gangs = {one.id for one, _ in here if one.shape.wants_nvlink and len(nodes_of(one)) > 1}
        assert len(gangs) <= 1 or not row.clique
        for card in row.cards:
            users = [(one, assignment) for one, assignment in here if card.number in assignment.cards]
            assert sum(assignment.share for _, assignment in users) <= WHOLE * card.healthy
            starts = [assignment.mig_start for _, assignment in users if assignment.mig_start is not None]
            assert len(set(starts)) == len(starts) in (0, len(users))
            assert starts or len({one.organisation for one, _ in users}) <= 1


def assert_no_ceiling_is_passed(snapshot):
    models = {row.id: row.model for row in snapshot.nodes}
    for ceiling in snapshot.quotas:
        under = [one for one in snapshot.running if one.organisation == ceiling.organisation]
        assert (
            gpus_of(one for one in under if ceiling.model in (None, models[one.assignments[0].node]))
            <= ceiling.gpus
        )
    assert gpus_of(one for one in snapshot.running if one.commitment) <= snapshot.commitments[0].gpus


def assert_the_hold_is_true(snapshot, now):
    [held] = snapshot.reservations
    for one in snapshot.running:
        cards = {(assignment.node, card) for assignment in one.assignments for card in assignment.cards}
        if one.reservation:
            assert cards <= set(held.cards)
        elif cards & set(held.cards) and (one.ends_at or held.ends_at) > held.starts_at:
            assert one.plan == Plan.PREEMPTIBLE
            assert one.stopping or now < held.starts_at


@pytest.mark.parametrize("seed", SEEDS)
def test_every_cycle_keeps_the_invariants(seed):
    for now, before, decisions, after in history(seed):
        assert_nothing_is_overfilled(after)
        assert_no_ceiling_is_passed(after)
        assert_the_hold_is_true(after, now)
        assert all(len(one.assignments) == one.shape.replicas for one in after.running)
        assert all(
            len(assignment.cards) == one.shape.cards
            for one in after.running
            for assignment in one.assignments
        )
        assert sorted(started(decisions) + [wait.order for wait in decisions.waits]) == sorted(
            request.id for request in before.waiting
        )
        preemptible = {one.id for one in before.running if one.plan == Plan.PREEMPTIBLE and not one.stopping}
        assert {eviction.victim for eviction in decisions.evictions} <= preemptible


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_the_same_snapshot_in_any_order_gives_the_same_decisions(seed):
    for now, before, decisions, _ in history(seed):
        backwards = {
            name: getattr(before, name)[::-1] for name in ("pools", "nodes", "quotas", "running", "waiting")
        }
        assert decide(replace(before, **backwards), now) == decisions


@pytest.mark.parametrize("seed", SEEDS)
def test_every_victim_was_needed_and_together_they_were_enough(seed):
    chance = random.Random(seed)
    crowd = [replace(random_order(chance, NOW), plan=Plan.PREEMPTIBLE) for _ in range(60)]
    _, full = cycle(replace(random_estate(chance), waiting=crowd, reservations=[], commitments=[], quotas=[]))
    for _ in range(6):
        snapshot = replace(
            full, waiting=[replace(random_order(chance, NOW), plan=Plan.ON_DEMAND, reservation=None)]
        )
        if victims := {eviction.victim for eviction in decide(snapshot, NOW).evictions}:
            assert decide(without(snapshot, *victims), NOW).starts
            assert not any(decide(without(snapshot, *victims - {spared}), NOW).starts for spared in victims)


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_a_kept_state_decides_like_a_fresh_snapshot(seed):
    chance = random.Random(seed)
    run = simulation(random_estate(chance))
    for now in range(NOW, NOW + 2 * HOUR, 600):
        list(run.steps_before(now))
        run.step(now)
        for _ in range(5):
            run.state.enqueue(random_order(chance, now))
        fresh = decide(run.state.snapshot(), now)
        copy = pickle.loads(pickle.dumps(run.state))
        kept = decide(copy, now)
        assert started(kept)[:1] == started(fresh)[:1]
        run = simulation(copy.snapshot(), now)
