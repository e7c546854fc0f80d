"""Walks every route, the admin's included, as every role and as an outsider.

Someone outside a route's audience must be refused, and must change no row. Someone outside the project must never
be shown its mark. Someone inside the audience must get through, which shows that the address is a real one.
Support, also when it views as a user, must read what an admin reads, write nothing, and be shown no secret.
"""

import re
import socket
from contextlib import nullcontext
from copy import deepcopy
from functools import cache, partial

import pytest
from django.apps import apps
from django.contrib import admin
from django.db import connection, transaction
from django.db.models import JSONField
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve, reverse

from accounts.encryption import EncryptedTextField
from accounts.models import TenantQuerySet, User
from accounts.tokens import token_create
from portal.web.api.schema import document
from portal.web.viewing import ONLY_ASKING, OWN_ACCOUNT, WAYS_OUT
from scheduling.models import NamedService, Placement
from scheduling.reservations.feed import feed_renew
from tests.builders import make_user
from tests.portal.security.gateway_walk import ask, filled, gateway_routes, walked_gateway
from tests.portal.security.routes import AUDIENCES, GATEWAY_ROUTES, ROLES, ROUTES
from tests.portal.security.world import MARK, body_for, cast, populate

STRANGERS = {"anonymous", "outsider", "neighbour", "sibling"}
REFUSALS = {401, 403, 404, 405}
WRITE = re.compile(r'(?:INSERT (?:OR IGNORE )?INTO|UPDATE|DELETE FROM) "(\w+)"(?! SET "last_used_at")')
BOOKKEEPING = {"django_session"}
UNNAMED = {"^api/v1/"}  # answers 404 to whatever no route has matched


def patterns(resolver=None, prefix="", namespace=""):
    for entry in (resolver or get_resolver()).url_patterns:
        if isinstance(entry, URLResolver):
            yield from patterns(entry, prefix + str(entry.pattern), entry.namespace or namespace)
        else:
            yield prefix + str(entry.pattern), namespace, entry


def test_every_route_is_known():
    found = {entry.name or route for route, namespace, entry in patterns() if namespace != "admin"}
    assert sorted(found - UNNAMED - ROUTES.keys()) == [], "say in routes.py who may use these"
    assert sorted(ROUTES.keys() - found) == [], "these no longer exist"
    assert sorted(gateway_routes() ^ GATEWAY_ROUTES.keys()) == [], "routes.py and the gateway differ in these"


@cache
def body_fields(path, method):
    """The fields that the OpenAPI document requires, or else its first."""
    for template, operations in document()["paths"].items():
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path) and method in operations:
            content = operations[method].get("requestBody", {}).get("content", {}).get("application/json", {})
            name = content.get("schema", {}).get("$ref", "").rpartition("/")[2]
            schema = document()["components"]["schemas"].get(name, {})
            known = schema.get("properties", {})
            return [*schema.get("required", list(known)[:1]), *known.keys() & {"tenant", "gpu_model"}]
    return []


class Walker:
    def __init__(self, role, user, addresses, gateway, **scope):
        self.gateway = gateway
        self.role, self.addresses, self.values = role, addresses, body_for(addresses)
        self.client, self.headers = Client(raise_request_exception=False), {}
        if user:
            self.client.force_login(user)
            self.headers["Authorization"] = (
                f"Bearer {token_create(actor='test', user=user, name='t', **scope)[1]}"
            )
        self.cookies = deepcopy(self.client.cookies)

    def send(self, method, path):
        """Undone afterwards. The answer has `wrote`, the tables that it changed, and `shown`, its body."""
        options = {}
        if path.startswith("/api/"):
            options["headers"] = self.headers
            if method != "get":
                body = {name: self.values[name] for name in body_fields(path, method) if name in self.values}
                options |= {"data": body, "content_type": "application/json"}
        elif method == "post":
            options["data"] = {
                name: value
                for name, value in self.values.items()
                if name not in ("body", "variants", "steps")
            }
        self.client.cookies = deepcopy(self.cookies)
        return self.undone(lambda: getattr(self.client, method)(path, **options))

    def undone(self, request):
        wrote = set()

        def watch(execute, sql, *arguments):
            if found := WRITE.match(sql):
                wrote.add(found[1])
            return execute(sql, *arguments)

        with transaction.atomic(), connection.execute_wrapper(watch):
            answer = request()
            answer.shown = answer.getvalue().decode(errors="replace")
            transaction.set_rollback(True)
        answer.wrote = wrote - BOOKKEEPING
        answer.refused = answer.status_code in REFUSALS or "/login/" in answer.get("Location", "")
        return answer

    def path_of(self, name):
        return reverse(
            name, args=[self.addresses[one.lower()] if one.isupper() else one for one in ROUTES[name][2]]
        )

    def faults(self, names=ROUTES):
        for name in names:
            (readers, writers, _), path = ROUTES[name], self.path_of(name)
            for method in methods_of(path):
                answer = self.send(method, path)
                if fault := self.judge(path, method, answer, readers if method == "get" else writers):
                    yield f"{method.upper()} {path} ({name}) as {self.role}: {fault}, {answer.status_code}"

    def gateway_answers(self, *, with_login=True):
        """The gateway takes a token or a login, so each route is asked with each."""
        cookie = "; ".join(f"{name}={morsel.value}" for name, morsel in self.cookies.items())
        for route, (audience, values) in GATEWAY_ROUTES.items():
            method, template = route.split()
            method, path = method.lower(), filled(template, values, self.addresses)
            for headers in (self.headers, *[{"Cookie": cookie}] * with_login):
                yield method, path, audience, self.undone(partial(ask, self.gateway, method, path, headers))

    def gateway_faults(self):
        for method, path, audience, answer in self.gateway_answers():
            if fault := self.judge(path, method, answer, audience):
                yield f"{method.upper()} {path} (gateway) as {self.role}: {fault}, {answer.status_code}"

    def judge(self, path, method, answer, audience):
        if answer.status_code >= 500:
            return "a server error"
        if self.role in STRANGERS and MARK in answer.shown.lower():
            return "shows another project's data"
        if self.role in AUDIENCES[audience]:
            denied = answer.status_code in (401, 403, 404) and audience not in ("public", "user")
            return f"is refused: {answer.shown[:150]!r}" if denied else None
        if answer.wrote:
            return f"writes to {sorted(answer.wrote)}"
        # A page may answer a form that it refuses with the form again, or with a message on the next page.
        explains = method == "post" and not path.startswith("/api/") and self.role != "anonymous"
        explains |= audience == "nobody" and answer.status_code == 400  # the body lacks its credential
        return None if answer.refused or explains else f"is not refused: {answer.shown[:150]!r}"


def methods_of(path):
    view = resolve(path).func
    if actions := getattr(view, "actions", None):
        return sorted(actions.keys() - {"head"})
    if hasattr(view, "cls"):
        return [method for method in ("get", "post", "put", "patch", "delete") if hasattr(view.cls, method)]
    return ["get", "post"]


@pytest.fixture
def walker(clock, halls, settings, monkeypatch):
    def no_network(*arguments, **options):
        raise AssertionError("a route opened a connection")

    monkeypatch.setattr(socket.socket, "connect", no_network)
    settings.ACCOUNT_RATE_LIMITS = False
    addresses, users = populate(halls, clock), cast(halls)
    with walked_gateway(monkeypatch) as gateway:
        yield lambda role, **scope: Walker(role, users[role], addresses, gateway, **scope)


@pytest.mark.slow
@pytest.mark.parametrize("role", ROLES)
def test_every_route_as(walker, role):
    walk = walker(role)
    faults = [*walk.faults(), *walk.gateway_faults()]
    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_a_scoped_token_is_held_to_its_scope_on_every_route(walker, halls):
    api = [name for name in ROUTES if name.startswith("api-") and name != "api-reference"]
    reader, elsewhere = walker("operator", scope="read"), walker("admin", project=halls.language)
    faults = []
    for name in api:
        path = reader.path_of(name)
        for method in methods_of(path):
            if method != "get" and reader.send(method, path).wrote:
                faults.append(f"{method} {path}: a read token writes")
            if MARK in elsewhere.send(method, path).shown.lower():
                faults.append(f"{method} {path}: a token for another project is shown this one")
    for method, path, audience, answer in reader.gateway_answers(with_login=False):
        if answer.wrote or (audience == "order" and not answer.refused):
            faults.append(f"{method} {path}: a read token gets in")
    for method, path, _, answer in elsewhere.gateway_answers(with_login=False):
        if not answer.refused:
            faults.append(f"{method} {path}: a token for another project gets in")
    assert not faults, "\n".join(faults)


SECRET = "hunter2"
# What an admin can read and support cannot.
WITHHELD = {"api-order-logs", "open"}
PREVIEWED_BY_GET = {"order-extend"}  # a preview is the change itself, so the database refuses it


def plant_secrets(user):
    """In every encrypted column, and wherever else a tenant keeps or prints one."""
    feed_renew(user=user)
    for model in apps.get_models():
        for field in model._meta.local_fields:
            rows = model._default_manager.all()
            if isinstance(field, EncryptedTextField):
                rows.update(
                    **{field.name: f"https://hook.invalid/{SECRET}" if field.name == "url" else SECRET}
                )
            elif field.name == "env":
                rows.update(env={"KEY": SECRET})
            elif field.name == "body" and isinstance(field, JSONField):
                for pk, body in rows.values_list("pk", "body"):
                    for order in body.get("steps", [body]):
                        order["env"] = {"KEY": SECRET}
                    rows.filter(pk=pk).update(body=body)
    Placement.objects.update(log_tail=SECRET, endpoints=[{"label": "web", "address": SECRET}])
    NamedService.objects.update(subdomain=SECRET)


def restricted_walker(walker, settings, viewing):
    """Support by itself, or viewing as the organisation's admin."""
    walk, settings.BERTH_GATEWAY_DOMAIN = walker("anonymous"), "work.invalid"
    plant_secrets(User.objects.get(username="admin"))
    walk = Walker("support", make_user("support", is_support=True), walk.addresses, walk.gateway)
    if viewing:
        assert walk.client.post(reverse("view-as"), {"user": "admin"}).status_code == 302
        walk.headers["Berth-View-As"] = "admin"
    return walk


def restricted_faults(walk, viewing, names=ROUTES):
    for name in names:
        readers, path = ROUTES[name][0], walk.path_of(name)
        is_own = not viewing and name.startswith(OWN_ACCOUNT)
        is_given = "admin" in AUDIENCES[readers] and name not in WITHHELD and (viewing or readers != "order")
        for method in methods_of(path):
            answer, fault = walk.send(method, path), None
            if answer.status_code >= 500:
                fault = "a server error"
            elif SECRET in answer.shown or "ticket=" in answer.get("Location", ""):
                fault = "gives a secret"
            elif is_own or name in WAYS_OUT:
                fault = "shows a tenant's data" if MARK in answer.shown.lower() else None
            elif answer.wrote:
                is_stopped = name in PREVIEWED_BY_GET and "can change nothing" in answer.shown
                fault = None if is_stopped else f"writes to {sorted(answer.wrote)}"
            elif method != "get":
                is_open = readers in ("public", "nobody") or name in ONLY_ASKING
                fault = None if answer.refused or is_open else "is not refused"
            elif is_given and answer.status_code in (401, 403, 404) and readers not in ("public", "user"):
                fault = f"is refused: {answer.shown[-300:]!r}"
            elif not is_given and readers != "nobody" and not answer.refused:
                fault = "is not refused"
            if fault:
                yield f"{method.upper()} {path} ({name}): {fault}, {answer.status_code}"


@pytest.mark.slow
@pytest.mark.parametrize("viewing", [False, True], ids=["support", "viewing as a user"])
def test_every_route_is_read_only_and_gives_no_secret_to(walker, settings, viewing):
    walk = restricted_walker(walker, settings, viewing)
    faults = [*restricted_faults(walk, viewing)]
    for method, path, _, answer in walk.gateway_answers():
        if answer.wrote or not answer.refused:
            faults.append(f"{method} {path}: the gateway lets it in, {answer.status_code}")
    assert not faults, "\n".join(faults)
    assert MARK in walk.send("get", walk.path_of("api-audit-list")).shown
    assert walk.send("get", "/admin/").refused


def test_the_walk_notices_when_support_is_not_restricted(walker, settings, monkeypatch):
    walk = restricted_walker(walker, settings, viewing=True)
    names = ["api-order-detail", "api-order-connection", "api-template-list", "calendar", "open"]
    monkeypatch.setattr("portal.web.viewing.restricted", nullcontext)
    found = "\n".join(restricted_faults(walk, True, names))
    assert all(f"({name}): gives a secret" in found for name in names), found


def admin_paths():
    for route, namespace, entry in patterns():
        if namespace == "admin" and entry.name not in ("login", "logout", "app_list"):
            yield "/" + re.sub(r"<[^>]+>|\(\?P<\w+>[^)]*\)\$?", "1", route)
    yield from (f"/admin/{label}/" for label in {model._meta.app_label for model in admin.site._registry})


@pytest.mark.slow
@pytest.mark.parametrize(
    "role", [role for role in ROLES if role not in ("parent", "sibling")]
)  # as a neighbour
def test_the_admin_as(walker, role):
    walk, faults = walker(role), []
    for path in admin_paths():
        for method in ("get",) if role == "operator" else ("get", "post"):
            answer = walk.send(method, path)
            to_login = answer.get("Location", "").startswith("/admin/login/")
            if answer.status_code >= 500 or to_login == (role == "operator"):
                faults.append(f"{method} {path}: {answer.status_code}")
    assert not faults, "\n".join(faults)


def test_the_walk_notices_when_rows_are_not_scoped(walker, monkeypatch):
    walk, names = walker("outsider"), ["api-order-list", "order", "secret-delete"]
    assert not [*walk.faults(names), *walk.gateway_faults()]
    monkeypatch.setattr(TenantQuerySet, "for_user", lambda rows, *_: rows.all())
    found = "\n".join([*walk.faults(names), *walk.gateway_faults()])
    assert "/exec/ (gateway) as outsider: is not refused" in found
    assert "(api-order-list) as outsider: shows another project's data" in found
    assert "(secret-delete) as outsider: writes to" in found
