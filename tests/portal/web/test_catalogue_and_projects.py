import pytest

from scheduling.models import Secret
from tests.builders import make_pool, make_service, make_user, settle
from tests.portal.callers import rest

SECRET = {"project": "research/vision", "name": "HF_TOKEN", "value": "very-private"}


@pytest.fixture
def api(clock, halls):
    return rest(halls.vision_dev)


def listed(api, route, **query):
    answer = api.get(f"/api/v1/{route}", query)
    assert answer.status_code == 200, answer.text
    assert set(answer.json()) == {"results", "next"}
    return answer.json()["results"]


def test_the_catalogue_holds_only_what_is_the_callers(api, halls):
    make_service("private", halls.clinic)
    make_pool("clinic-only", halls.hall_a, halls.l40s, dedicated_to=halls.clinic)
    assert [row["slug"] for row in listed(api, "services/")] == ["gpu-job"]
    assert api.get("/api/v1/services/private/").status_code == 404
    assert [row["slug"] for row in listed(api, "pools/")] == ["a-l40s", "b-h100"]
    assert [row["slug"] for row in listed(api, "sites/")] == ["hall-a", "hall-b"]
    models = [(row["name"], row["vendor"], row["memory_gib"]) for row in listed(api, "gpu-models/")]
    assert ("H100-80GB", "nvidia", 80) in models
    assert [row["path"] for row in listed(api, "projects/")] == ["research/vision"]
    assert api.get("/api/v1/me/").json()["memberships"] == [
        {"organisation": "research", "project": "research/vision", "role": "member"}
    ]


def test_offers_follow_residency(api, halls):
    found = listed(rest(halls.imaging_dev), "services/gpu-job/offers/", project="clinic/imaging")
    assert {(row["site"], row["plan"], row["price"]) for row in found} == {
        ("hall-a", "on-demand", "1.95"),
        ("hall-a", "preemptible", "0.80"),
    }
    assert api.get("/api/v1/services/gpu-job/offers/", {"project": "clinic/imaging"}).status_code == 404


def test_free_cards_quota_and_share_follow_what_runs(api, halls):
    settle(halls.order(gpu_model="H100-80GB", gpus=4))
    assert {row["site"]: row["free"] for row in listed(api, "availability/")} == {"hall-a": 8, "hall-b": 20}
    assert [(row["gpus"], row["gpus_used"], row["gpus_set_aside"]) for row in listed(api, "quotas/")] == [
        (40, 4, 8),
        (16, 4, 0),
    ]
    shares = listed(api, "shares/")
    assert [(row["organisation"], row["project"]) for row in shares] == [
        ("research", None),
        ("research", "research/vision"),
    ]
    assert shares[1]["holding"] > 0
    outsider = rest(halls.imaging_dev)
    assert listed(outsider, "quotas/") == []
    assert {row["organisation"] for row in listed(outsider, "shares/")} <= {"clinic"}


def test_a_secret_is_never_shown_and_stays_while_it_is_used(api, halls):
    made = api.post("/api/v1/secrets/", SECRET)
    assert made.status_code == 201
    order = halls.order(secrets=["HF_TOKEN"])
    for answer in (made, api.get("/api/v1/secrets/"), api.get(f"/api/v1/orders/{order.pk}/")):
        assert "HF_TOKEN" in answer.text
        assert "very-private" not in answer.text
    url = f"/api/v1/secrets/{made.json()['id']}/"
    assert api.delete(url).status_code == 409
    api.post(f"/api/v1/orders/{order.pk}/cancel/")
    assert api.delete(url).status_code == 204


def test_secrets_and_templates_are_closed_to_outsiders_and_viewers(api, halls):
    template = {"name": "usual", "body": {"service": "gpu-job", "project": "research/vision", "gpus": 2}}
    outsider, viewer = rest(halls.imaging_dev), rest(make_user("viewer", halls.vision, "viewer"))
    for route, body in (("secrets/", SECRET), ("templates/", template)):
        url = f"/api/v1/{route}{api.post('/api/v1/' + route, body).json()['id']}/"
        assert listed(outsider, route) == []
        for client, status in ((outsider, 404), (viewer, 403)):
            assert client.post("/api/v1/" + route, body).status_code == status
            assert client.delete(url).status_code == status
    assert Secret.objects.get().value == "very-private"
    assert api.post("/api/v1/orders/", listed(api, "templates/")[0]["body"]).json()["gpus"] == 2
