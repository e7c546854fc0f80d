"""The support role and viewing as a user, beyond the walk of every route."""

import pytest
from django.db import transaction
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import include, path
from django.utils.html import strip_tags

from accounts.groups import roles_follow_groups
from accounts.models import AuditEvent, GroupRole, Project, SignInPolicy, User
from accounts.tokens import token_create
from billing.models import LedgerLine
from common.encryption import encrypt
from scheduling.models import Order, Pool
from scheduling.storage.objects import storage
from tests.builders import make_user, settle
from tests.portal.callers import rest, signed_in

pytestmark = pytest.mark.usefixtures("clock")

# Views that a later release might add, and that know nothing of support.
CARELESS = {
    "write": transaction.atomic(lambda request: HttpResponse(Project.objects.update(name="changed"))),
    "stream": lambda request: StreamingHttpResponse(str(order.env) for order in Order.objects.iterator()),
    "values": lambda request: HttpResponse(str([*Order.objects.values("env", "access_token")])),
    "seal": lambda request: HttpResponse(encrypt("a ticket")),
    "file": lambda request: HttpResponse(str(storage())),
}
urlpatterns = [*(path(name, view) for name, view in CARELESS.items()), path("", include("portal.urls"))]


@pytest.fixture
def support(halls):
    return make_user("sam", is_support=True)


def viewing(viewer, name):
    client = signed_in(viewer)
    assert client.post("/view-as/", {"user": name}).status_code == 302
    return client


def views():
    return sorted(str(row.project or row.organisation) for row in AuditEvent.objects.filter(action="view as"))


@pytest.mark.urls(__name__)
def test_a_view_that_knows_nothing_of_support_is_safe(halls, support):
    Order.objects.filter(pk=halls.order(env={"KEY": "hunter2"}).pk).update(access_token="hunter2")
    for client in (signed_in(support), viewing(halls.operator, "vision-dev")):
        assert [client.get(f"/{name}").status_code for name in ("write", "seal", "file")] == [403] * 3
        assert client.get("/stream").getvalue() == b"{'KEY': 'withheld'}"
        assert "hunter2" not in client.get("/values").text
    assert not Project.objects.filter(name="changed").exists()
    assert signed_in(halls.vision_dev).get("/values").text.count("hunter2") == 2


def test_support_reads_every_tenant_and_its_explanations_and_meters_nothing(halls, support, clock):
    orders = settle(halls.order(), halls.order(halls.imaging))
    clock.shift(7200)
    api = rest(support)
    assert len(api.get("/api/v1/orders/").json()["results"]) == 2
    assert api.get(f"/api/v1/orders/{orders[1].pk}/explanation/").json()["steps"]
    assert api.get("/api/v1/chargeback/2027-03/summary.csv").getvalue().startswith(b"period")
    assert not LedgerLine.objects.exists()
    assert api.post(f"/api/v1/orders/{orders[0].pk}/cancel/").json()["code"] == "read_only"
    assert api.get(f"/api/v1/orders/{orders[0].pk}/logs/").json()["code"] == "withheld"
    assert not Order.objects.for_user(support).exists(), "outside a restricted request the role gives nothing"


def test_viewing_shows_the_users_own_pages_under_a_banner_until_it_stops(halls, support):
    halls.order(name="theirs"), halls.order(halls.imaging, name="another's")
    client = viewing(support, "vision-dev")
    client.cookies["berth_zone"] = "Asia/Tokyo"
    page = strip_tags(client.get("/orders/").text)
    assert "You, sam, are viewing as vision-dev." in page
    assert ("theirs" in page, "another" in page) == (True, False)
    assert "are viewing as" in client.get("/orders/999/").text
    assert client.post("/tokens/", {"name": "mine", "days": 1}).status_code == 403
    assert User.objects.get(username="vision-dev").browser_zone == ""
    client.post("/view-as/stop/")
    assert "another" in client.get("/orders/").text


def test_each_tenant_sees_it_in_its_trail_at_the_start_and_then_hourly(halls, support, clock):
    client = viewing(support, "language-dev")
    client.get("/")
    assert views() == ["research/language"]
    halls.language_dev.memberships.create(organisation=halls.clinic, role="viewer")
    client.get("/")
    assert views() == ["clinic", "research/language"]
    clock.shift(3601)
    assert (
        rest(support).get("/api/v1/me/", headers={"Berth-View-As": "language-dev"}).json()["username"]
        == "language-dev"
    )
    assert len(views()) == 4
    trail = rest(halls.language_dev).get("/api/v1/audit/?actor=sam").json()["results"]
    assert [(row["action"], row["object_name"]) for row in trail] == [("view as", "language-dev")] * 2


@pytest.mark.parametrize(
    ("viewer", "name", "status"),
    [
        ("language-dev", "vision-dev", 403),
        ("finance", "*", 403),
        ("sam", "operator", 403),
        ("sam", "finance", 403),
        ("sam", "nobody", 404),
        ("operator", "", 400),
        ("operator", "%00", 400),
    ],
)
def test_only_staff_view_and_only_as_customers(halls, support, viewer, name, status):
    answer = rest(User.objects.get(username=viewer)).get("/api/v1/me/", headers={"Berth-View-As": name})
    assert (answer.status_code, views()) == (status, [])


def test_viewing_ends_with_the_role(halls):
    sam = make_user("sam", halls.imaging, is_support=True)
    client = viewing(sam, "vision-dev")
    User.objects.filter(pk=sam.pk).update(is_support=False)
    assert client.get("/projects/research/vision/").status_code == 403
    assert client.get("/projects/research/vision/").status_code == 404


def test_someone_with_another_role_acts_by_that_until_they_ask_to_read_as_support(halls):
    sam, theirs = make_user("sam", halls.imaging, is_support=True), halls.order()
    api, route, everyone = rest(sam), f"/api/v1/orders/{theirs.pk}/", {"Berth-View-As": "*"}
    body = {"service": "gpu-job", "project": "clinic/imaging"}
    assert (api.post("/api/v1/orders/", body).status_code, api.get(route).status_code) == (201, 404)
    assert api.get(route, headers=everyone).status_code == 200
    assert api.post("/api/v1/orders/", body, headers=everyone).status_code == 403
    api.credentials(
        HTTP_AUTHORIZATION=f"Bearer {token_create(actor='t', user=sam, name='t', project=halls.imaging)[1]}"
    )
    assert api.get(route, headers=everyone).status_code == 403


def test_support_keeps_its_own_account_and_counts_as_staff(halls):
    GroupRole.objects.create(group="help", role="support")
    roles_follow_groups(user=make_user("sam"), groups=["help"])
    client = signed_in(User.objects.get(username="sam", is_support=True))
    assert "berth_" in client.post("/tokens/", {"name": "mine", "days": 1}).text
    SignInPolicy(require_totp="staff").save()
    assert client.get("/orders/").url == "/profile/two-factor/activate/"


def test_a_tag_or_a_mount_that_is_called_env_is_no_secret(halls, support):
    Pool.objects.update(mounts={"env": {"path": "/srv/env", "access": "read-only"}})
    shared = {"service": "gpu-job", "project": "research/vision", "cost_tags": {"env": "prod"}}
    step = {"name": "a", "time_limit_s": 60, "variants": [{"env": {"KEY": "hunter2"}}]}
    made = rest(halls.vision_dev).post("/api/v1/chains/", shared | {"steps": [step]}, format="json").json()
    api = rest(support)
    body = api.get(f"/api/v1/chains/{made['id']}/").json()["body"]
    assert body["steps"][0]["variants"] == [{"env": {"KEY": "withheld"}}]
    assert (
        body["cost_tags"] == api.get("/api/v1/orders/").json()["results"][0]["cost_tags"] == {"env": "prod"}
    )
    assert api.get("/api/v1/pools/").json()["results"][0]["mounts"] == {"env": "read-only"}
