"""The queue and the inbox."""

from datetime import timedelta

import pytest
from django.utils import timezone

from billing.models import Commitment
from catalogue.models import Price, Service
from scheduling.limits.quota_requests import request_create
from scheduling.models import Device, Node, Order, Placement, Policy, Pool, Reservation
from scheduling.operations.inbox import SHOWN
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import sweep_submit
from scheduling.reservations.contracts import commitment_request
from tests.builders import settle

H100 = {"gpu_model": "H100-80GB"}


def kinds(api):
    return [item["kind"] for item in api.get("/api/v1/inbox/").json()["results"]]


def test_the_queue_is_in_rank_order_with_reasons(halls, api, pages):
    settle(halls.order(**H100, gpus=8, replicas=2), halls.order(halls.imaging, gpus=4, replicas=2))
    spare = halls.order(halls.imaging, gpus=1, plan="preemptible")
    over_quota, clinic = halls.order(**H100, gpus=8), halls.order(halls.imaging, gpus=4)
    settle(spare, over_quota, clinic)
    unseen = halls.order()
    ranked = [*sorted([over_quota, clinic], key=lambda order: order.rank), spare, unseen]

    rows, address = [], "/api/v1/queue/?limit=3"
    while address:
        page = api.get(address).json()
        rows, address = rows + page["results"], page["next"]

    assert [(row["rank"], row["order"]) for row in rows] == [(order.rank, order.pk) for order in ranked]
    assert [row.order for row in pages.get("/queue/").context["rows"]] == ranked
    (row,) = api.get("/api/v1/queue/?reason=quota").json()["results"]
    assert (row["order"], row["tier"], row["gpus"]) == (over_quota.pk, "on-demand", 8)
    assert row["estimated_start"] is not None
    assert "quota is 16" in row["reason"]["message"]
    causes = {cause.code: (cause.orders, cause.gpus) for cause in pages.get("/queue/").context["causes"]}
    assert causes == {"quota": (1, 8000), "capacity": (2, 5000), None: (1, 1000)}


@pytest.fixture
def requests(halls, book):
    Service.objects.update(requires_approval=True)
    Policy(hold_approval_gpus=1).save()
    start = timezone.now()
    commitment = commitment_request(
        user=halls.language_dev,
        project=halls.language,
        site=halls.hall_a,
        gpu_model=halls.l40s,
        gpus=2,
        starts_at=start,
        ends_at=start + timedelta(days=365),
        slug="wish",
    )
    series = book(gpus=2, repeat="weekly", occurrences=3, time_zone="UTC")
    settle()
    return {"order": halls.order(), "reservation": series, "commitment": commitment}


def test_each_request_is_one_item(halls, api, requests):
    request_create(user=halls.vision_dev, quota=halls.vision_quota, amount=24, reason="A deadline")
    sweep = OrderRequest(service="gpu-job", project="research/vision")
    sweep_submit(user=halls.vision_dev, request=sweep, variants=[{"name": name} for name in "abc"])

    assert kinds(api) == ["order", "sweep", "reservation", "commitment", "quota_request"]


@pytest.mark.parametrize(
    ("verdict", "states"), [("approve", {"queued", "booked", "approved"}), ("reject", {"rejected"})]
)
def test_requests_are_decided_in_the_inbox(api, pages, requests, verdict, states):
    for kind, row in requests.items():
        address = f"/inbox/{kind}/{row.pk}/"
        assert address in pages.get("/inbox/").text
        pages.post(address, {"verdict": verdict, "note": "Not now"})
        assert "alert-danger" in pages.post(address, {"verdict": verdict}, follow=True).text

    decided = [*Order.objects.all(), *Reservation.objects.all(), Commitment.objects.get(slug="wish")]
    assert {row.state for row in decided} == states
    assert kinds(api) == []


def test_a_fault_is_there_for_as_long_as_its_cause(halls, api, pages, clock):
    settle(halls.order(gpu_model="L40S"))
    assert kinds(api) == []
    faults = {
        "pool": (Pool.objects.filter(slug="b-h100"), "fault", "timed out", ""),
        "node": (Node.objects.filter(name="b-01"), "quarantined", True, False),
        "device": (Device.objects.filter(node__name="b-02", index=1), "health", "unhealthy", "healthy"),
        "teardown": (Placement.objects.all(), "teardown_error", "stuck", ""),
        "unpriced_model": (
            Price.objects.filter(gpu_model=halls.h100),
            "valid_from",
            timezone.now() + timedelta(days=1),
            timezone.now(),
        ),
    }

    for kind, (rows, field, broken, mended) in faults.items():
        rows.update(**{field: broken})
        (item,) = api.get("/api/v1/inbox/").json()["results"]
        assert (item["kind"], pages.get(item["page"]).status_code) == (kind, 200)
        rows.update(**{field: mended})

    clock.shift(180)
    assert kinds(api) == ["scheduler"]


def test_an_order_past_the_maximum_wait_is_pointed_out(halls, api, clock):
    Node.objects.update(cordoned=True)
    (order,) = settle(halls.order())
    assert (order.state, kinds(api)) == ("queued", [])

    clock.shift(Policy.current().max_wait_hours * 3600 + 1)

    assert "overdue_order" in kinds(api)


def test_a_flood_of_one_kind_hides_no_other(halls, api, pages):
    settle()
    Device.objects.update(health="unhealthy")
    Node.objects.filter(name="a-01").update(lifecycle="draining")

    assert kinds(api) == ["device"] * SHOWN + ["drained_node"]
    assert f"{SHOWN}+" in pages.get("/inbox/").text
