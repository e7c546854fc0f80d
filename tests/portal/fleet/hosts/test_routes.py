import pytest
from django.utils import timezone

from scheduling.models import Agent, Policy
from scheduling.telemetry.idle import idle_check


@pytest.fixture
def order(fleet):
    Policy(idle_minutes=3, idle_warning_minutes=2).save()
    host = fleet.add()
    order = fleet.run(name="<b>sweep</b>")
    for _ in range(2):
        fleet.clock.shift(30)
        host.measure(2)
    idle_check(timezone.now())
    return order


def test_the_owner_sees_use_and_the_warning_and_can_snooze(fleet, order, client):
    api = fleet.api("owner")
    for path in (f"orders/{order.pk}", "projects/lab/main"):
        assert api.get(f"/api/v1/{path}/gpu-use/").json()["utilisation"] == pytest.approx(0.02)
    assert api.get(f"/api/v1/orders/{order.pk}/idle/").json()["stops_at"] == "2030-03-04T10:03:00Z"
    client.force_login(fleet.user("owner"))
    assert b"Snooze for 120 minutes (2 left)" in client.get(f"/orders/{order.pk}/usage/").content
    assert b"2%" in client.get("/usage/?hours=6", follow=True).content
    assert client.post(f"/orders/{order.pk}/snooze/").status_code == 302
    assert api.get(f"/api/v1/orders/{order.pk}/idle/").json()["snoozed_until"] == "2030-03-04T12:03:00Z"
    assert api.post(f"/api/v1/orders/{order.pk}/snooze/").json()["code"] == "not_idle"
    assert api.post(f"/api/v1/orders/{order.pk}/restart/").json()["code"] == "not_available"
    assert api.get("/api/v1/projects/lab/main/gpu-use/?hours=0").json()["field"] == "hours"


def test_advice_is_for_its_own_tenant(fleet, order, client):
    order.placement.activities.update(measured_s=3600)
    (advice,) = fleet.api("viewer").get("/api/v1/advice/").json()["results"]
    assert (advice["order"], advice["mig_profile"], advice["hourly_saving"]) == (order.pk, "1g.10gb", "3.15")
    assert fleet.api("outsider").get("/api/v1/advice/").json()["results"] == []
    client.force_login(fleet.user("viewer"))
    page = client.get("/costs/sizes/").content
    assert all(text in page for text in (b"&lt;b&gt;sweep", b"0.02 GPUs", b"2 GiB"))


def test_an_outsider_finds_nothing(fleet, order, client):
    api, node = fleet.api("outsider"), fleet.hosts[0].id
    client.force_login(fleet.user("outsider"))
    absent = [
        *(api.get(f"/api/v1/orders/{order.pk}/{route}/") for route in ("gpu-use", "idle")),
        *(api.post(f"/api/v1/orders/{order.pk}/{route}/") for route in ("snooze", "restart")),
        *(client.post(f"/orders/{order.pk}/{route}/") for route in ("snooze", "restart")),
        api.get("/api/v1/projects/lab/main/gpu-use/"),
        client.get(f"/orders/{order.pk}/usage/"),
        client.get("/usage/?project=lab/main"),
    ]
    for_operators = [
        *(api.get(f"/api/v1/{route}/") for route in ("hosts", "pools/metal/gpu-use")),
        *(
            api.post(f"/api/v1/{route}/")
            for route in ("join-tokens", f"hosts/{node}/revoke", f"hosts/{node}/clean")
        ),
        *(client.get(f"/{route}/") for route in ("hosts", "usage/pools")),
        *(client.post(f"/{route}/") for route in ("hosts", f"hosts/{node}/revoke", f"hosts/{node}/clean")),
    ]
    assert ({one.status_code for one in absent}, {one.status_code for one in for_operators}) == ({404}, {403})
    assert fleet.api("viewer").post(f"/api/v1/orders/{order.pk}/snooze/").status_code == 403


def test_an_operator_manages_hosts(fleet, order, client):
    api = fleet.api("operator")
    (host,) = api.get("/api/v1/hosts/").json()["results"]
    assert (host["name"], len(host["devices"]), host["machine"]) == ("n1", 2, None)
    assert api.get("/api/v1/pools/metal/gpu-use/").json()["used_gpu_hours"] > 0
    made = api.post("/api/v1/join-tokens/", {"pool": "metal"}, "application/json")
    assert (made.status_code, made.json()["token"][:11]) == (201, "berth_join_")
    client.force_login(fleet.user("operator"))
    assert b"berth_join_" in client.post("/hosts/", {"pool": fleet.pool.pk}).content
    assert (
        b"A node&#x27;s name is"
        in client.post("/hosts/", {"pool": fleet.pool.pk, "node_name": "a b"}).content
    )
    assert b"Used (2%)" in client.get("/usage/pools/", follow=True).content
    for model in ("agent", "jointoken", "machine", "telemetrysource"):
        assert client.get(f"/admin/scheduling/{model}/").status_code == 200
    assert api.post(f"/api/v1/hosts/{host['id']}/revoke/").status_code == 204
    assert Agent.objects.get().revoked_at
