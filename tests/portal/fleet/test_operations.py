import pytest

from accounts.models import AuditEvent
from scheduling.models import Device, Node, Pool, Quota
from tests.builders import set_price, settle

H100 = {"gpu_model": "H100-80GB"}
OPERATIONS, CHANGES = "/api/v1/operations/", "/api/v1/quota-changes/"


@pytest.fixture
def running(halls):
    return settle(halls.order(**H100, gpus=8, name="train"))[0]


def node_id(order):
    return order.placement.assignments[0]["node_id"]


def test_a_preview_names_who_is_affected_and_changes_nothing(halls, api, pages, running, book):
    reservation = book()
    nowhere_else, anywhere = settle(halls.order(**H100, gpus=8, replicas=2), halls.order(gpus=4, replicas=2))
    assert nowhere_else.state == "queued"

    answer = api.post(OPERATIONS, {"operation": "drain", "pools": ["b-h100"], "dry_run": True}).json()
    page = pages.get("/fleet/operate/?operation=drain&pool=b-h100").text

    assert answer == {
        "dry_run": True,
        "changed": 1,
        "running_orders": [running.pk],
        "stranded_orders": [nowhere_else.pk],
        "reservations": [reservation.pk],
        "commitments": [halls.commitment.pk],
        "volumes": [],
        "networks": [],
        "effects": [
            f"{reservation} of research/vision is left with 0 of its 8 GPUs: its pool has none to spare."
        ],
        "capacity": [{"site": "hall-b", "gpu_model": "H100-80GB", "before": 32, "after": 0, "committed": 8}],
    }
    for text in (running, nowhere_else, reservation, "language-2026", "less than the 8 that are committed"):
        assert str(text) in page
    assert str(anywhere) not in page
    assert set(Pool.objects.values_list("lifecycle", flat=True)) == {"active"}


def test_a_drained_node_keeps_its_work_takes_no_more_and_says_when_it_is_empty(halls, api, pages, clock):
    (first,) = settle(halls.order(**H100, command=["sleep", "60"]))

    def inbox():
        return [(item["kind"], item["id"]) for item in api.get("/api/v1/inbox/").json()["results"]]

    pages.post(f"/fleet/operate/?operation=drain&node={node_id(first)}")
    first, second = settle(first, halls.order(**H100))
    assert (first.state, second.state, inbox()) == ("running", "running", [])
    assert node_id(second) != node_id(first)
    assert AuditEvent.objects.filter(actor="operator", action="drain", object_id=node_id(first)).exists()

    clock.shift(61)
    settle()
    assert inbox() == [("drained_node", node_id(first))]


def test_maintenance_moves_the_work_and_tells_its_owner(halls, api, running, clock):
    before = node_id(running)

    api.post(OPERATIONS, {"operation": "maintain", "nodes": [before]})
    clock.shift(5)
    settle()
    settle(running)

    assert (running.state, node_id(running) != before) == ("running", True)
    assert halls.vision_dev.notifications.filter(topic="maintenance").exists()


def test_work_without_a_gpu_counts_too(halls, api):
    set_price("0.01", meter="cpu")
    halls.service.gpus = []
    halls.service.save()
    (order,) = settle(halls.order(gpus=0, cpus=2, memory_gib=4))
    body = {"operation": "drain", "nodes": [node_id(order)]}

    assert api.post(OPERATIONS, body).json()["running_orders"] == [order.pk]
    assert api.get("/api/v1/inbox/").json()["results"] == []


def test_nothing_is_retired_while_any_of_it_is_in_use(halls, api, pages, running):
    nodes = list(Node.objects.values_list("pk", flat=True))

    for targets in ({"nodes": nodes}, {"pools": ["a-l40s", "b-h100"]}):
        answer = api.post(OPERATIONS, {"operation": "retire", **targets})
        assert (answer.status_code, answer.json()["code"]) == (409, "in_use")

    assert "Drain it first" in pages.get("/fleet/operate/?operation=retire&pool=b-h100").text
    assert not Node.objects.filter(lifecycle="retired").exists()
    assert Pool.objects.in_use().count() == 2


def test_a_hold_moves_off_a_retired_node_and_keeps_its_pool_from_retiring(halls, api, book):
    reservation = book()
    node = reservation.held.first().device.node

    assert api.post(OPERATIONS, {"operation": "retire", "nodes": [node.pk]}).status_code == 200
    settle()
    assert reservation.held.exclude(device__node=node).count() == 8

    assert (
        str(reservation)
        in api.post(OPERATIONS, {"operation": "retire", "pools": ["b-h100"]}).json()["detail"]
    )


def test_a_card_is_taken_out_and_put_back(halls, api, pages):
    card = Device.objects.first()

    pages.post(f"/fleet/operate/?operation=mark_unhealthy&device={card.pk}")
    assert Device.objects.get(health="unhealthy") == card

    body = {"operation": "mark_healthy", "devices": [card.pk]}
    assert [api.post(OPERATIONS, body).json()["changed"] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"operation": "drain"}, "Choose some"),
        ({"operation": "drain", "pools": ["b-h100"], "nodes": [1]}, "only one kind"),
        ({"operation": "cordon", "pools": ["b-h100"]}, "not for pools"),
        ({"operation": "drain", "pools": ["b-h100", "gone"]}, "no pool gone"),
        ({"operation": "drain", "pools": ["b-h100"], "dryrun": True}, "Did you mean dry_run"),
        ({"operation": "drain", "nodes": [2**70]}, "nodes"),
    ],
)
def test_a_slip_changes_nothing(api, body, cause):
    answer = api.post(OPERATIONS, body)

    assert (answer.status_code, cause in answer.text) == (400, True)
    assert not Pool.objects.exclude(lifecycle="active").exists()


@pytest.mark.parametrize("query", ["", "operation=drain", "operation=drain&node=x", "operation=boil&node=1"])
def test_a_mangled_address_is_refused(pages, query):
    assert pages.get(f"/fleet/operate/?{query}").status_code == 400


def test_a_quota_cut_is_previewed_and_stops_nothing(halls, pages, running):
    _, waiting = settle(halls.order(**H100, gpus=8), halls.order(**H100, gpus=8, name="next"))
    address = f"/fleet/quotas/{halls.vision_quota.pk}/"

    preview = pages.post(address, {"gpus": "6"}).text
    assert "10 above the new quota" in preview
    assert preview.index(str(waiting)) < preview.index("Running under it") < preview.index(str(running))
    assert Quota.objects.get(pk=halls.vision_quota.pk).gpus == 16_000

    pages.post(address, {"gpus": "6", "confirmed": ""})
    assert Quota.objects.get(pk=halls.vision_quota.pk).gpus == 6_000
    assert settle(running)[0].state == "running"


def test_a_quota_is_raised_added_and_lifted_on_its_page(halls, pages):
    pages.post(f"/fleet/quotas/{halls.vision_quota.pk}/", {"gpus": "24.5"})
    pages.post("/fleet/quotas/new/", {"tenant": "clinic/imaging", "storage_gib": "0", "confirmed": ""})
    pages.post(f"/fleet/quotas/{halls.research_quota.pk}/", {"gpus": ""})

    assert list(Quota.objects.values_list("project__slug", "gpus", "storage_gib")) == [
        ("vision", 24_500, None),
        ("imaging", None, 0),
    ]
    assert "already" in pages.post("/fleet/quotas/new/", {"tenant": "clinic/imaging", "gpus": "1"}).text


def test_a_quota_changes_over_rest(halls, api, running):
    body = {"tenant": "research/vision", **H100, "gpus": 4}

    tried = api.post(CHANGES, {**body, "dry_run": True}).json()
    assert (tried["gpus_taken"], tried["gpus_over"], tried["running_orders"]) == (8, 4, [running.pk])
    assert Quota.objects.get(project=halls.vision).gpus == 16_000

    api.post(CHANGES, body)
    assert Quota.objects.get(project=halls.vision).gpus == 4_000
    api.post(CHANGES, {**body, "gpus": None})
    assert not Quota.objects.filter(project=halls.vision).exists()


def test_a_quota_cannot_go_below_a_commitment(halls, api, pages):
    answer = api.post(CHANGES, {"tenant": "research", "gpus": 7, "dry_run": True})

    assert (answer.status_code, answer.json()["code"]) == (409, "quota")
    assert "below the 8" in pages.post(f"/fleet/quotas/{halls.research_quota.pk}/", {"gpus": "7"}).text


def test_maintenance_stops_no_work_that_its_page_did_not_show(halls, pages):
    address = "/fleet/operate/?operation=maintain&pool=a-l40s"
    (shown,) = settle(halls.order(halls.imaging))
    confirmed = {"confirmed": pages.get(address).context["preview"].digest}
    (later,) = settle(halls.order(halls.imaging))

    page = pages.post(address, confirmed, follow=True)

    assert "Nothing was done" in page.text
    assert [order.state for order in settle(shown, later)] == ["running", "running"]
    pages.post(address, {"confirmed": page.context["preview"].digest})
    assert Pool.objects.get(slug="a-l40s").lifecycle == "maintenance"


def test_draining_a_pool_is_previewed_without_a_search_for_cards(halls, pages, book, monkeypatch):
    reservation = book()
    monkeypatch.setattr("scheduling.reservations.repair.Planner", None)
    page = pages.get("/fleet/operate/", {"operation": "drain", "pool": "b-h100"})
    assert f"{reservation} of research/vision is left with 0 of its 8 GPUs" in page.text
