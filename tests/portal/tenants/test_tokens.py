import pytest
from rest_framework.test import APIClient

from accounts.models import ApiToken, AuditEvent, Membership, ServiceAccount, User
from tests.portal.callers import rest, signed_in

ORDER = {"service": "gpu-job", "project": "research/vision"}
INVITATION = {"tenant": "research/vision", "email": "new@example.org"}


def using(secret):
    return APIClient(HTTP_AUTHORIZATION=f"Bearer {secret}")


def scoped(user, **scope):
    return using(rest(user).post("/api/v1/tokens/", {"name": "scoped", **scope}).json()["token"])


def paths(api):
    return [row["path"] for row in api.get("/api/v1/projects/").json()["results"]]


@pytest.mark.parametrize(
    ("scope", "orders", "invites", "mints"),
    [
        ({"scope": "full"}, True, True, True),
        ({"scope": "order"}, True, False, False),
        ({"scope": "read"}, False, False, False),
        ({"project": "research/vision"}, True, True, False),
        ({"project": "research/language"}, False, False, False),
    ],
)
def test_what_each_scope_may_do(head, scope, orders, invites, mints):
    api = scoped(head, **scope)
    assert api.get("/api/v1/orders/").status_code == 200
    assert (api.post("/api/v1/orders/", ORDER).status_code == 201) == orders
    assert (api.post("/api/v1/invitations/", INVITATION).status_code == 201) == invites
    assert (api.post("/api/v1/tokens/", {"name": "wider"}).status_code == 201) == mints
    account = {"tenant": "research/vision", "name": "wider"}
    assert (api.post("/api/v1/service-accounts/", account).status_code == 201) == mints


def test_a_token_for_one_project_sees_no_other(head, halls):
    Membership.objects.create(user=head, organisation=halls.clinic, role="admin")
    other, api = halls.order(halls.language), scoped(head, project="research/vision")
    assert paths(api) == ["research/vision"]
    assert api.get(f"/api/v1/orders/{other.pk}/").status_code == 404
    assert api.post("/api/v1/projects/", {"organisation": "research", "slug": "x"}).status_code == 403
    assert api.get("/api/v1/notifications/").json()["code"] == "token_scope"


def test_an_operator_reads_everything_with_a_read_token_and_nothing_with_an_order_token(halls):
    assert len(paths(scoped(halls.operator, scope="read"))) == 3
    assert scoped(halls.vision_dev, scope="read").post("/api/v1/quotes/", ORDER).status_code == 200
    assert paths(scoped(halls.operator, scope="order")) == []
    assert User.objects.get(pk=halls.operator.pk).is_operator


def test_a_token_for_a_project_goes_with_the_role_there(head, halls):
    Membership.objects.create(user=halls.vision_dev, organisation=halls.clinic)
    narrow, wide = scoped(halls.vision_dev, project="research/vision"), rest(halls.vision_dev)
    rest(head).delete(f"/api/v1/members/{halls.vision.memberships.get().pk}/")
    assert narrow.get("/api/v1/me/").status_code == 401
    assert paths(wide) == ["clinic/imaging"]


def test_a_token_from_the_page_is_shown_once_expires_and_is_revoked(clock, halls):
    browser = signed_in(halls.vision_dev)
    form = {"name": "laptop", "days": 2, "scope": "read", "project": halls.vision.pk}
    secret = browser.post("/tokens/", form).context["secret"]
    assert paths(using(secret)) == ["research/vision"]
    assert secret not in browser.get("/tokens/").text
    assert secret not in str([*ApiToken.objects.values(), *AuditEvent.objects.values()])
    clock.shift(2 * 86400)
    assert using(secret).get("/api/v1/me/").json()["code"] == "expired_token"
    browser.post(f"/tokens/{ApiToken.objects.get().pk}/revoke/")
    assert using(secret).get("/api/v1/me/").json()["code"] == "invalid_token"


def test_a_service_account_outlives_its_maker_and_ends_when_deleted(head, halls):
    browser = signed_in(halls.language_dev)
    form = {"tenant": "research/language", "name": "ci", "role": "member"}
    page = browser.post("/organisations/research/service-accounts/", form).url
    robot = using(browser.post(page, {"name": "pipeline", "days": 30}).context["secret"])
    rest(head).delete(f"/api/v1/members/{halls.language_dev.memberships.get().pk}/")
    assert robot.post("/api/v1/orders/", ORDER | {"project": "research/language"}).status_code == 201
    assert paths(robot) == ["research/language"]
    signed_in(head).post(f"{page}delete/")
    assert robot.get("/api/v1/me/").status_code == 401
    assert rest(head).post("/api/v1/service-accounts/", form).status_code == 201


def test_one_token_of_a_service_account_is_revoked(head):
    api = rest(head)
    account = api.post("/api/v1/service-accounts/", {"tenant": "research", "name": "ci"}).json()
    url = f"/api/v1/service-accounts/{account['id']}/tokens/"
    first, second = (api.post(url, {"name": name}).json() for name in ("first", "second"))
    assert api.delete(f"{url}{first['id']}/").status_code == 204
    assert api.delete(f"{url}{head.tokens.get().pk}/").status_code == 404
    assert [using(one["token"]).get("/api/v1/me/").status_code for one in (first, second)] == [401, 200]


def test_an_admin_gains_nothing_from_a_service_account_that_an_operator_widened(head, halls):
    account = rest(head).post("/api/v1/service-accounts/", {"tenant": "research", "name": "ci"}).json()
    Membership.objects.create(user=ServiceAccount.objects.get().user, organisation=halls.clinic)
    assert (
        rest(head).post(f"/api/v1/service-accounts/{account['id']}/tokens/", {"name": "x"}).status_code == 403
    )


def test_ending_other_logins_keeps_this_one(halls):
    here, there = signed_in(halls.vision_dev), signed_in(halls.vision_dev)
    here.post("/profile/end-logins/")
    assert [client.get("/profile/").status_code for client in (here, there)] == [200, 302]


def test_the_profile_keeps_a_time_zone_and_changes_the_password(halls):
    halls.vision_dev.set_password("the old phrase")
    halls.vision_dev.save()
    here, there = signed_in(halls.vision_dev), signed_in(halls.vision_dev)
    page = here.post("/profile/", {"time_zone": "Europe/Berlin"}, follow=True)
    assert '<option value="Europe/Berlin" selected>' in page.text
    new = {"new_password1": "a new long phrase", "new_password2": "a new long phrase"}
    here.post("/profile/", {"old_password": "the old phrase", **new})
    assert [client.get("/profile/").status_code for client in (here, there)] == [200, 302]
