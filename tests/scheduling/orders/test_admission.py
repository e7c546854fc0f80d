from random import Random

import pytest
from django.utils import timezone

from catalogue.models import Price
from catalogue.products import gpu_model_for
from common.errors import Refusal
from scheduling import engine
from scheduling.inventory.snapshot import estate_snapshot
from scheduling.models import Node, Order, Policy, Pool, Quota
from scheduling.orders.drafting import draft_of
from scheduling.orders.offerings import Offerings
from scheduling.orders.request import OrderRequest
from scheduling.orders.snapshot import admission_snapshot
from scheduling.orders.submitting import order_submit, sweep_submit
from tests.builders import make_pool, make_service, make_user, settle

H100 = "H100-80GB"
JOB = OrderRequest(service="gpu-job", project="research/vision")
pytestmark = pytest.mark.usefixtures("clock")


def refusal(act, *arguments, **fields):
    before = Order.objects.count()
    with pytest.raises(Refusal) as raised:
        act(*arguments, **fields)
    assert Order.objects.count() == before
    return raised.value


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"service": "other"}, "not_approved", "other is not approved for Research"),
        ({"plan": "committed"}, "commitment", "no commitment"),
        ({"gpu_model": "L40S", "site": "hall-b"}, "no_capable_pool", "at Hall B has L40S GPUs"),
        (
            {"gpu_model": "L40S", "gpus": 8},
            "too_large",
            "8 GPUs, and no node that it may use has more than 4",
        ),
        ({"gpu_model": "L40S", "gpus": 4, "replicas": 3}, "too_large", "room for more than 2"),
        ({"cpus": 129}, "too_large", "129 CPUs"),
        ({"min_gpu_memory_gib": 100}, "gpu_memory", "needs 100 GiB"),
        ({"gpu_model": H100, "gpus": 8, "replicas": 3}, "quota", "quota is 16 H100-80GB GPUs"),
        ({"burst": True}, "not_approved", "rented capacity"),
    ],
)
def test_what_can_never_run_is_refused_at_once(halls, fields, code, words):
    refused = refusal(halls.order, **fields)
    assert refused.code == code
    assert words in refused.message


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("gpus", 3),
        ("gpus", float("nan")),
        ("cpus", -1),
        ("replicas", 17),
        ("plan", "free"),
        ("site", "hall-c"),
        ("gpu_model", "H100-80"),
        ("time_limit_s", 0),
        ("image", "busybox; reboot"),
        ("command", ["a\0b"]),
        ("env", {"NVIDIA_VISIBLE_DEVICES": "all"}),
        ("env", {"A B": "c"}),
        ("ssh_key", "ssh-ed25519 AAAA"),
        ("volumes", {"relative": 1}),
        ("secrets", ["ABSENT"]),
    ],
)
def test_a_malformed_order_names_its_field(halls, field, value):
    assert refusal(halls.order, **{field: value}).field == field


def test_residency_refuses_a_model_or_a_site_that_is_elsewhere(halls):
    codes = [
        refusal(halls.order, halls.imaging, **fields).code
        for fields in ({"gpu_model": H100}, {"site": "hall-b"})
    ]
    assert codes == ["residency", "residency"]


def test_a_model_without_a_price_is_never_a_free_ride(halls):
    a100 = gpu_model_for("A100-80GB")
    make_pool("unpriced", halls.hall_b, a100)
    halls.service.gpu_models.add(a100)
    assert not Price.objects.filter(gpu_model=a100).exists()
    assert refusal(halls.order, gpu_model=a100.name).code == "no_price"
    Pool.objects.exclude(slug="unpriced").update(lifecycle="maintenance")
    assert settle(halls.order())[0].state == "queued"


def test_shares_count_against_a_quota(halls):
    make_service("share", halls.research, gpus=[0.6], max_replicas=2)
    Pool.objects.update(time_slicing=True)
    Quota.objects.create(organisation=halls.research, project=halls.vision, gpus=1000)
    assert refusal(halls.order, service="share", replicas=2).code == "quota"
    assert settle(halls.order(service="share"))[0].state == "running"


def test_an_outsider_learns_nothing_and_a_viewer_cannot_order(halls):
    viewer = make_user("viewer", halls.vision, "viewer")
    assert [refusal(halls.order, user=user).status for user in (halls.imaging_dev, viewer)] == [404, 403]


def test_a_few_nodes_of_each_build_decide_as_the_whole_estate_does(halls):
    random = Random(1)
    for number in range(4):
        make_pool(f"more-{number}", halls.hall_b, halls.h100, random.randint(1, 7), random.choice((2, 4, 8)))
    for node in random.sample(list(Node.objects.all()), 8):
        Node.objects.filter(pk=node.pk).update(cpus=16_000, cordoned=random.random() < 0.5)
    Quota.objects.all().delete()
    offerings, verdicts = Offerings(timezone.now()), set()
    for _ in range(60):
        sizes = {
            "gpus": random.choice((1, 2, 4, 8)),
            "replicas": random.randint(1, 16),
            "cpus": random.choice((1, 40)),
        }
        order = draft_of(halls.vision_dev, OrderRequest(JOB.service, JOB.project, **sizes)).order
        few, every = admission_snapshot(offerings, order), estate_snapshot(offerings, order.project)
        verdict = engine.admit(few, offerings.request_of(order), 0)
        assert verdict == engine.admit(every, offerings.request_of(order), 0)
        verdicts.add(bool(verdict))
    assert verdicts == {True, False}


def test_a_repeated_key_gives_the_same_order_and_only_for_the_same_request(halls):
    first, again = (order_submit(user=halls.vision_dev, request=JOB, idempotency_key="k") for _ in range(2))
    other = OrderRequest(JOB.service, JOB.project, gpus=2)
    assert first == again
    assert refusal(order_submit, user=halls.vision_dev, request=other, idempotency_key="k").status == 422
    assert order_submit(user=halls.operator, request=JOB, idempotency_key="k") != first


def test_a_sweep_is_taken_whole_or_not_at_all(halls):
    variants = [{"env": {"RATE": "1"}}, {"command": ["sleep", "1"]}]
    orders = sweep_submit(user=halls.vision_dev, request=JOB, variants=variants)
    assert [(order.env, order.command) for order in orders] == [({"RATE": "1"}, []), ({}, ["sleep", "1"])]
    refused = refusal(
        sweep_submit, user=halls.vision_dev, request=JOB, variants=[*variants, {"image": "a b"}]
    )
    assert refused.message.startswith("Variant 3, image")


def test_the_pending_budget_says_when_to_come_back(halls, clock):
    Policy(pending_budget=2).save()
    halls.order()
    clock.shift(20)
    halls.order()
    refused = refusal(halls.order)
    assert (refused.code, refused.status, "in 40 seconds" in refused.message) == ("pending_budget", 429, True)
    assert halls.order(halls.language).state == "queued"
    settle()
    assert halls.order().state == "queued"
