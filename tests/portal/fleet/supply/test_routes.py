import pytest

from scheduling.autoscaling.tasks import groups_scale
from scheduling.models import NodeGroup, Pool, ReplicaScaling
from tests.builders import make_service, make_user, settle
from tests.portal.callers import rest, signed_in


@pytest.fixture
def service(halls):
    make_service("serve", halls.research, kind="inference", max_replicas=4)
    return settle(halls.order(service="serve", name="<b>chat</b>"))[0]


@pytest.mark.usefixtures("group")
def test_an_operator_sees_and_pauses_supply(halls):
    halls.order(site="cloud", gpus=8, replicas=2)
    groups_scale()
    Pool.objects.filter(slug="cloud").update(burst=True, spending_cap=500)
    api, client = rest(halls.operator), signed_in(halls.operator)
    (pool,) = api.get("/api/v1/supply/").json()["results"]
    assert (pool["autoscaling"]["coming"], pool["burst"]["cap"]) == (2, "500.00")
    assert api.get("/api/v1/scale-ups/").json()["results"][0]["state"] == "waiting"
    assert b"2 on their way" in client.get("/supply/").content
    assert api.post("/api/v1/supply/cloud/pause/").status_code == 204
    assert NodeGroup.objects.get().paused
    client.post("/supply/cloud/resume/")
    assert not NodeGroup.objects.get().paused
    for model in ("nodegroup", "scaleup", "replicascaling", "nodegroup/add"):
        assert client.get(f"/admin/scheduling/{model}/").status_code == 200


def test_the_admin_checks_a_group(halls):
    client = signed_in(halls.operator)
    form = {
        "pool": halls.pool_b.pk,
        "preset": "hybrid",
        "min_nodes": 9,
        "max_nodes": 8,
        "gpu_model": halls.h100.pk,
    }
    form |= {
        "gpus": 8,
        "cpus": 64,
        "memory_gib": 512,
        "rdma": 0,
        "architecture": "amd64",
        "method": "cluster-api",
    }
    form |= {"provision_minutes": 10, "timeout_minutes": 20, "provisioning_class": "atomic"}
    assert b"more than max_nodes" in client.post("/admin/scheduling/nodegroup/add/", form).content
    client.post("/admin/scheduling/nodegroup/add/", form | {"min_nodes": ""})
    assert NodeGroup.objects.get().baseline == 6


def test_an_owner_sets_autoscaling_over_rest(service, halls):
    api, url = rest(halls.vision_dev), f"/api/v1/orders/{service.pk}/autoscaling/"
    assert api.get(url).status_code == 404
    for body, field in (
        ({"max_replicas": 5}, "max_replicas"),
        ({"max_replicas": 2, "metric": 'up{job="x"}'}, "metric"),
        ({"max_replicas": 2, "target_queue": 0}, "target_queue"),
        ({"max_replicas": 2, "cooldown": 1}, "cooldown"),
    ):
        assert api.put(url, body, format="json").json()["field"] == field
    answer = api.put(url, {"max_replicas": 3}, format="json").json()
    assert (answer["min_replicas"], answer["replicas"], answer["metric"]) == (
        1,
        1,
        "vllm:num_requests_waiting",
    )
    assert api.get(url).json() == answer
    assert (api.delete(url).status_code, ReplicaScaling.objects.count()) == (204, 0)
    job = api.put(f"/api/v1/orders/{halls.order().pk}/autoscaling/", {"max_replicas": 2}, format="json")
    assert job.json()["code"] == "not_available"


def test_an_owner_sets_autoscaling_on_the_page(service, halls):
    client, url = signed_in(halls.vision_dev), f"/orders/{service.pk}/autoscaling/"
    assert b"Turn on" in client.get(f"/orders/{service.pk}/usage/").content
    form = {"max_replicas": 9, "target_queue": 2, "cooldown_s": 60, "metric": "queue"}
    page = client.post(url, form).content
    assert b"can have from 1" in page
    assert b"<b>chat" not in page
    client.post(url, form | {"max_replicas": 3})
    assert b"between 1 and 3" in client.get(f"/orders/{service.pk}/usage/").content
    client.post(url, {"remove": ""})
    assert not ReplicaScaling.objects.exists()


@pytest.mark.usefixtures("group")
def test_an_outsider_finds_nothing_and_a_viewer_changes_nothing(service, halls):
    url, body = f"/orders/{service.pk}/autoscaling/", {"max_replicas": 2}
    rest(halls.vision_dev).put(f"/api/v1{url}", body, format="json")
    for user, status in ((halls.imaging_dev, 404), (make_user("viewer", halls.vision, "viewer"), 403)):
        api, client = rest(user), signed_in(user)
        own = [
            api.put(f"/api/v1{url}", body, format="json"),
            api.delete(f"/api/v1{url}"),
            client.post(url, body),
        ]
        operators = [api.get("/api/v1/supply/"), api.get("/api/v1/scale-ups/"), client.get("/supply/")]
        for verb in ("pause", "resume"):
            operators += [api.post(f"/api/v1/supply/cloud/{verb}/"), client.post(f"/supply/cloud/{verb}/")]
        assert ({one.status_code for one in own}, {one.status_code for one in operators}) == ({status}, {403})
    assert rest(halls.imaging_dev).get(f"/api/v1{url}").status_code == 404
