"""What the walk of every form needs beyond the world of the route walk: answers, and pages in other states."""

from datetime import timedelta

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from accounts.invitations import invitation_send
from accounts.models import Delivery, Organisation, Standby
from billing.closing import oldest_open
from scheduling.chains.ending import chain_cancel
from scheduling.chains.submitting import chain_submit
from scheduling.models import (
    IdleNotice,
    Machine,
    NamedService,
    Node,
    Order,
    Pool,
    Reservation,
    SavedReport,
    Schedule,
    WhatIf,
)
from scheduling.operations.equipment import OPERATIONS, equipment_operate
from scheduling.orders.actions import order_cancel, order_pause
from scheduling.orders.request import OrderRequest
from scheduling.orders.steering import waiting_pause
from scheduling.orders.submitting import sweep_submit
from scheduling.orders.updates import order_update
from scheduling.schedules.managing import schedule_pause
from scheduling.standby import standby_enter
from scheduling.storage.objects import object_write
from tests.builders import make_pool, make_user, settle
from tests.portal.kinds import offer_every_kind

# Buttons that change no row, or that need a machine's controller or a code from an authenticator app.
IDLE = {
    "logout: Log out",
    "order-restart: Restart",
    "view-as: View",
    "mfa_activate_totp: Turn on",
    "mfa_generate_recovery_codes: Make new codes",
}
# How many of a template's forms are left out.
NOT_REACHED = {
    # Steps of logging in, which have one button, and change only a session or a credential.
    "account/login.html": 1,
    "account/password_reset.html": 1,
    "account/password_reset_from_key.html": 1,
    "account/reauthenticate.html": 1,
    "mfa/authenticate.html": 2,
    "mfa/totp/deactivate_form.html": 1,
    "pages/profile.html": 1,
    "partials/viewing.html": 1,
    "signin/join.html": 1,
    "signin/provider.html": 1,
    "orders/connect.html": 1,  # a download from a real cluster
}
SACCT = (
    b"JobID|Account|Submit|Start|End|Elapsed|Timelimit|AllocTRES|State\n"
    b"1|a|2026-03-02T08:00:00|2026-03-02T08:00:00|2026-03-02T09:00:00|01:00:00|01:00:00|gres/gpu=8,node=1|COMPLETED"
)
PASSWORD = "a long enough phrase"


def rows_to_choose(halls, addresses):
    """For the admin's selects that load their options as one types."""
    return {
        "organisation": halls.clinic.pk,
        "project": halls.vision.pk,
        "user": halls.language_dev.pk,
        "pool": halls.pool_a.pk,
        "node": addresses["node"],
        "nodes": addresses["node"],
    }


def answers_for(halls, addresses):
    """For the forms that the walk cannot fill in by the types of their fields."""
    cluster = make_pool("cluster", halls.hall_a, halls.l40s, nodes=0, backend="kubernetes")
    host = make_pool("spare", halls.hall_a, halls.l40s, backend="baremetal").nodes.get()
    commitment = {"project": "research/language", "offer": "hall-b/H100-80GB", "gpus": 1}
    h100, redfish = {"gpu_model": halls.h100.pk}, "https://bmc.invalid/redfish/v1/Systems/1"
    return {
        "profile: Change password": {"old_password": PASSWORD}
        | dict.fromkeys(("new_password1", "new_password2"), f"{PASSWORD} more"),
        "order-new: Save for the project": {"template_name": "new"},
        "schedule-new: Create schedule": {"cron": "@daily", "name": "new"},
        "orders-bulk: Cancel selected": {"order": addresses["order"]},
        "orders-bulk: Pause selected": {"order": addresses["waiting"]},
        "orders-bulk: Release selected": {"order": addresses["waiting"]},
        "order-change: Save": {"priority": 7},
        "quota-request-new: Send request": {"limit": f"{halls.research_quota.pk}:gpus", "amount": 50},
        "tenant-per-user: Save quota": {"gpus": 4},
        "commitment-new: See the price": commitment,
        "commitment-sell: See the price": commitment,
        "webhooks: Create webhook": {"url": "https://hook.invalid/new"},
        "credit: Preview": {"owner": "research", "amount": "0.01"},
        "charge: Preview": {"owner": "research", "amount": "0.01"},
        "discount-new: Set discount": {"discount": 10},
        "budget-top-ups: Top up": {"amount": 5},
        "admin:billing_topup_add: Save": {"budget": addresses["budget"]},
        "reservation-change: Save": {"gpus": 2},
        "price-new: Set price": h100 | {"rate": 9},
        "fleet-quota-new: Save": {"tenant": "clinic", "gpus": 1},
        "estate: Preview": {"content": "sites: [{slug: hall-a, name: Renamed}]"},
        "trace-upload: Upload": {"jobs": SimpleUploadedFile("march.txt", SACCT), "node_count": 1},
        "admin:accounts_grouprole_add: Save": {"organisation": halls.clinic.pk},
        "admin:accounts_user_add: Save": dict.fromkeys(("password1", "password2"), PASSWORD),
        "admin:billing_commitment_add: Save": h100
        | {"organisation": halls.research.pk, "site": halls.hall_b.pk},
        "admin:catalogue_price_add: Save": h100 | {"plan": "on-demand", "rate": 9},
        "admin:catalogue_site_add: Save": {"country": "DE"},
        "admin:scheduling_machine_add: Save": {"node": host.pk, "redfish_url": redfish, "password": "new"},
        "admin:scheduling_machine_change: Save": {"redfish_url": redfish},
        "admin:scheduling_node_add: Save": {"gpu_model": halls.l40s.pk},
        "admin:scheduling_quota_add: Save": {"gpus": 1},
        "admin:scheduling_reservation_add: Save": h100 | {"site": halls.hall_b.pk},
        "admin:scheduling_telemetrysource_add: Save": {
            "pool": cluster.pk,
            "prometheus": "https://prometheus.invalid",
        },
    }


def more_pages(halls, users, addresses, clock):
    """Each user and address. The world changes in between."""
    for scenes in (_of_orders, _of_chains, _of_requests, _of_the_fleet, _of_people):
        yield from scenes(halls, users, addresses, clock)
    clock.shift(35 * 86400)
    yield halls.finance, f"/finance/?period={oldest_open().label}"
    Pool.objects.exclude(backend="simulated").update(lifecycle="retired")
    standby_enter(cause=Standby.RESTORED, known_until=timezone.now())
    yield halls.operator, reverse("takeover")


def _of_orders(halls, users, addresses, clock):
    boss = halls.operator
    offer_every_kind(halls)
    yield boss, f"/orders/{addresses['waiting']}/"
    yield halls.vision_dev, "/catalogue/"
    service, container, volume = settle(
        halls.order(service="inference"),
        halls.order(service="container"),
        halls.order(service="volume", storage_gib=1),
    )
    yield boss, reverse("order-autoscaling", args=[service.pk])
    order_update(actor=boss, order=service, image="busybox:2")
    yield boss, reverse("order-update", args=[service.pk])
    IdleNotice.objects.create(
        placement=container.placement, warned_at=timezone.now(), stops_at=timezone.now() + timedelta(hours=1)
    )
    Machine.objects.filter(node=addresses["host"]).update(state="leased", placement=container.placement)
    yield boss, reverse("order-usage", args=[container.pk])
    Machine.objects.filter(node=addresses["host"]).update(state="ready", placement=None)
    for order, change in ((container, order_pause), (volume, order_cancel)):
        yield boss, order.get_absolute_url()
        change(actor=boss, order=order)
        clock.shift(2)
        settle()
        yield boss, order.get_absolute_url()
    [job] = sweep_submit(user=boss, request=OrderRequest("gpu-job", "research/vision"), variants=[{}])
    Order.objects.filter(pk=job.pk).update(state="awaiting_approval")
    yield boss, f"/orders/?sweep={job.sweep}"
    for order in (job, Order.objects.get(pk=addresses["waiting"])):
        waiting_pause(actor=boss, order=order)
    yield boss, f"/orders/?sweep={job.sweep}"
    yield boss, job.get_absolute_url()
    yield boss, reverse("order-front", args=[halls.order().pk])
    Organisation.objects.update(allow_public_services=True)
    NamedService.objects.update(public=False)
    yield boss, reverse("named-service", args=[addresses["named_service"]])
    object_write(project=halls.vision, kind="result", order=volume, pieces=[b"kept"])
    yield boss, reverse("project-storage", args=["research", "vision"])


def _of_chains(halls, users, addresses, clock):
    boss = halls.operator
    chain = chain_submit(user=boss, body={"service": "gpu-job", "project": "research/vision", "steps": [{}]})
    yield boss, chain.get_absolute_url()
    chain_cancel(actor=boss, chain=chain)
    yield boss, reverse("chain-rerun", args=[chain.pk])
    yield boss, schedule_pause(user=boss, schedule=Schedule.objects.get()).get_absolute_url()


def _of_requests(halls, users, addresses, clock):
    Reservation.objects.update(state="awaiting_approval", charged=False)
    yield halls.operator, f"/reservations/{addresses['reservation']}/"
    yield halls.operator, reverse("admin:scheduling_reservation_change", args=[addresses["reservation"]])
    yield users["admin"], reverse("commitment", args=[addresses["commitment"]])
    yield users["admin"], reverse("quota-request", args=[addresses["request"]])
    saved = SavedReport.objects.create(user=users["admin"], slug="weekly")
    yield users["admin"], reverse("reports")
    yield users["admin"], reverse("report", args=[saved.pk])
    Reservation.objects.update(state="no_show", charged=True)
    yield halls.operator, f"/reservations/{addresses['reservation']}/"
    yield halls.operator, reverse("admin:scheduling_reservation_change", args=[addresses["reservation"]])


def _of_the_fleet(halls, users, addresses, clock):
    node = Node.objects.get(pk=addresses["node"])
    yield halls.operator, reverse("fleet-operate", query={"operation": "drain", "node": node.pk})
    equipment_operate(actor=halls.operator, operation=OPERATIONS["drain"], targets=[node])
    yield halls.operator, reverse("fleet-node", args=[node.pk])
    WhatIf.objects.update(state="cancelled", ended_at=timezone.now())
    yield halls.operator, reverse("what-if", args=[addresses["what_if"]])
    Delivery.objects.update(state="failed")
    yield halls.operator, reverse("webhook", args=[addresses["webhook"]])


def _of_people(halls, users, addresses, clock):
    guest = make_user("guest", email="guest@example.org", password=PASSWORD)
    sent = invitation_send(
        actor=halls.operator, tenant=halls.vision, email=guest.email, role="viewer", portal_url=""
    )
    yield guest, sent.link
    yield halls.vision_dev, sent.link
    yield guest, "/profile/"
    Organisation.objects.filter(slug="clinic").update(is_suspended=True)
    yield halls.finance, reverse("suspensions")
