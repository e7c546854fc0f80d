"""One of everything, owned by research/vision and marked, and a caller for each role."""

from datetime import timedelta

from django.utils import timezone

from accounts.invitations import invitation_send
from accounts.models import GroupRole, Project
from accounts.service_accounts import service_account_create, service_token_create
from accounts.tokens import token_create
from billing.accrual import metering_catch_up
from billing.closing import month_close, oldest_open
from billing.contracts import bundle_save
from billing.credits import charge_post, credit_post
from billing.models import Budget, Bundle, Commitment
from portal.webhooks.services import webhook_create, webhook_ping
from scheduling.chains.submitting import chain_submit
from scheduling.chains.templates import chain_template_save
from scheduling.limits.quota_requests import request_create
from scheduling.models import (
    Agent,
    Machine,
    MaintenanceWindow,
    Node,
    NodeGroup,
    Order,
    Quota,
    ReplicaScaling,
    SavedReport,
    UploadedTrace,
    WhatIf,
)
from scheduling.orders.named_services import key_create
from scheduling.orders.secrets import secret_set
from scheduling.orders.templates import template_save
from scheduling.reservations.booking import reservation_book
from scheduling.reservations.feed import feed_renew
from scheduling.reservations.request import ReservationRequest
from scheduling.schedules.managing import schedule_create
from tests.builders import make_pool, make_user, set_price, settle

MARK = "zebra"
DAY = timedelta(days=1)


def cast(halls):
    return {
        "anonymous": None,
        "outsider": make_user("outsider", halls.clinic, "admin"),
        "neighbour": halls.language_dev,
        "sibling": make_user("sibling", halls.research.projects.get(slug="speech"), "admin"),
        "parent": make_user("parent", halls.vision.parent, "admin"),
        "viewer": make_user("viewer", halls.vision, "viewer"),
        "member": make_user("member", halls.vision),
        "admin": make_user("admin", halls.research, "admin"),
        "finance": halls.finance,
        "operator": halls.operator,
    }


def populate(halls, clock):
    """What to put in each route's address, by the name that the table of routes uses."""
    vision, boss, owned = (
        halls.vision,
        halls.operator,
        {"organisation": halls.research, "project": halls.vision},
    )
    vision.parent = halls.research.projects.create(slug="science")
    vision.save()
    halls.research.projects.create(slug="speech", parent=vision.parent)
    Project.objects.filter(pk=vision.pk).update(name=MARK, cost_centre=MARK)
    author = make_user(f"{MARK}-author", vision, email=f"{MARK}@example.org")
    (order,) = settle(halls.order(user=author, name=MARK, env={"MARK": MARK}, time_limit_s=3600))
    clock.shift(1800)
    metering_catch_up(timezone.now())
    period = oldest_open()
    clock.shift(35 * 86400)
    month_close(actor="test", month=period)
    settle()
    (order,) = settle(halls.order(user=author, name=MARK, env={"MARK": MARK}))
    waiting = halls.order(user=author, name=MARK)
    Order.objects.filter(pk=waiting.pk).update(state="awaiting_approval")
    now = timezone.now()
    term = {"starts_at": now + 30 * DAY, "ends_at": now + 31 * DAY}
    contract = {"slug": MARK, "gpu_model": halls.h100, "rate": 1_000_000, **owned, **term}
    bundle = Bundle(gpu_hours=10, **contract)
    bundle_save(actor="test", bundle=bundle)
    reservation = ReservationRequest(project=vision.path, gpus=1, name=MARK, site="hall-b", **term)
    account = service_account_create(actor=boss, tenant=vision, name=MARK, role="member")
    webhook = webhook_create(
        actor=boss, tenant=vision, name=MARK, url="http://hook.invalid/", events=["order"]
    )
    sent = invitation_send(
        actor=boss, tenant=vision, email=f"{MARK}@example.org", role="viewer", portal_url=""
    )
    trace = UploadedTrace.objects.create(name=MARK, jobs=1, nodes=1, gpus=1, period_s=1)
    node = Node.objects.order_by("pk").first()
    host = make_pool("metal", halls.hall_a, halls.l40s, backend="baremetal").nodes.get()
    Agent.objects.create(node=host, digest="0" * 64)
    Machine.objects.create(node=host, redfish_url="https://bmc.invalid/", username="bmc", password=MARK)
    rented = make_pool("rented", halls.hall_a, halls.l40s, nodes=0, burst=True)
    NodeGroup.objects.create(pool=rented, max_nodes=1, gpu_model=halls.l40s, cpus=8, memory_gib=64)
    ReplicaScaling.objects.create(order=order, max_replicas=2)
    window = MaintenanceWindow.objects.create(reason="Firmware", **term)
    window.nodes.set([node])
    body = {"service": "gpu-job", "project": vision.path}
    named = vision.named_services.create(name=MARK, subdomain=f"{MARK}-bcd", public=True)
    budget = Budget.objects.create(
        slug=MARK, limit=10**12, set_by_tenant=True, window="term", **owned, **term
    )
    steps = body | {"name": MARK, "steps": [{"name": MARK}, {"name": "last"}]}
    chain_template = chain_template_save(user=author, name=f"{MARK}-chain", body=steps)
    rows = {
        "chain": chain_submit(user=author, body=steps | {"not_before": (now + 90 * DAY).isoformat()}),
        "chain_template": chain_template,
        "schedule": schedule_create(user=author, template=chain_template, cron="@yearly"),
        "named_service": named,
        "service_key": key_create(actor=author, service=named, name=MARK)[0],
        "order": order,
        "waiting": waiting,
        "reservation": reservation_book(actor=author, request=reservation)[0],
        "commitment": Commitment.objects.create(site=halls.hall_b, gpus=1, state="requested", **contract),
        "bundle": bundle,
        "credit": credit_post(actor="test", key=MARK, owner=vision, amount=1, reason=MARK)[0],
        "charge": charge_post(actor="test", key=MARK, owner=vision, amount=1, reason=MARK)[0],
        "budget": budget,
        "top_up": budget.top_ups.create(reference=MARK, amount=1),
        "report": SavedReport.objects.create(user=author, slug=MARK, owner=vision.path),
        "price": set_price("1", gpu_model=halls.h100, plan="on-demand", valid_from=now + 60 * DAY),
        "secret": secret_set(actor=boss, project=vision, name=MARK, value=MARK),
        "template": template_save(user=author, name=MARK, body=body),
        "member": author.memberships.get(),
        "invitation": sent.invitation,
        "account": account,
        "account_token": service_token_create(actor=boss, account=account, name=MARK)[0],
        "token": token_create(actor=author, user=author, name=MARK)[0],
        "request": request_create(user=author, quota=halls.vision_quota, amount=20, reason=MARK),
        "quota": halls.vision_quota,
        "webhook": webhook,
        "delivery": webhook_ping(webhook=webhook),
        "group": GroupRole.objects.create(group=MARK, role="member", **owned),
        "node": node,
        "host": host,
        "window": window,
        "trace": trace,
        "what_if": WhatIf.objects.create(trace=trace),
    }
    Quota.objects.filter(project=vision).update(set_by_tenant=True)
    feed_renew(user=author)
    return {name: row.pk for name, row in rows.items()} | {
        "period": period.label,
        "subdomain": f"order-{order.pk}-80",
    }


def body_for(addresses):
    """Valid values for any route's fields, naming research/vision, so that a refusal is for the caller's role."""
    start = timezone.now() + 40 * DAY
    order = {"service": "gpu-job", "project": "research/vision"}
    return order | {
        **dict.fromkeys(["tenant", "owner"], "research/vision"),
        **dict.fromkeys(["name", "slug", "key", "note", "reason", "reference", "group", "value"], "new"),
        **dict.fromkeys(
            ["gpus", "max_replicas", "revision", "gpu_hours", "bytes", "share_weight", "days"], 1
        ),
        **dict.fromkeys(["amount", "limit", "rate"], "30"),
        "organisation": "research",
        "email": "new@example.org",
        "role": "admin",
        "site": "hall-b",
        "gpu_model": "H100-80GB",
        "pool": "b-h100",
        "image": "busybox:new",
        "starts_at": start.isoformat(),
        "ends_at": (start + DAY).isoformat(),
        "url": "http://hook.invalid/new",
        "format": "standard",
        "events": ["order"],
        "named_service": addresses["named_service"],
        "public": False,
        "port": 80,
        "order": addresses["order"],
        "steps": [{"name": "one"}],
        "template": addresses["template"],
        "cron": "@daily",
        "variants": [{"name": "one"}],
        "body": order,
    }
