"""What operators' changes do to reservations and running work: previewed, carried out, and told."""

from dataclasses import replace

import pytest
from django.urls import reverse

from accounts.models import Project
from billing.accrual import metering_catch_up
from common.errors import Refusal
from common.previews import previewed
from portal.estate.apply import estate_apply
from scheduling.inventory.reports import nodes_record
from scheduling.models import MaintenanceWindow, Node, Pool
from scheduling.operations.equipment import (
    CORDON,
    MAINTAIN,
    MARK_UNHEALTHY,
    UNCORDON,
    equipment_operate,
    node_report,
    operation_preview,
    pool_save,
    simulated_node_save,
)
from scheduling.reservations.changing import reservation_change
from scheduling.reservations.costs import costs_of
from scheduling.reservations.maintenance import maintenance_cancel, maintenance_schedule
from tests.billing.books import billed
from tests.builders import make_pool, make_user, set_price, settle
from tests.portal.callers import rest, signed_in
from tests.portal.forms import press, submit
from tests.scheduling.reservations.holds import HOUR, at, book, cards, refused, set_policy, told

L40S = {"gpu_model": "L40S", "gpus": 4}


def schedule(nodes, start=2, end=3, **fields):
    times = {"starts_at": at(start), "ends_at": at(end)}
    return maintenance_schedule(actor="test", nodes=nodes, reason="Firmware", **times, **fields)


def node_of(reservation):
    (name,) = reservation.cards_by_node()
    return Node.objects.get(name=name)


def dedicate(pool, organisation):
    pool.dedicated_to = organisation
    pool_save(actor="test", pool=pool)


@pytest.fixture
def crowded(halls):
    """A reservation of a whole node, in a pool whose other two nodes are half held."""
    set_policy(hold_cap_percent=100)
    site = halls.hall_a
    make_pool("tight", site, halls.h100, nodes=3)
    whole, *others = (
        book(halls, 1, 4, gpus=gpus, site=site.slug, project=project)
        for gpus, project in ((8, halls.vision), (5, halls.imaging), (5, halls.imaging))
    )
    for other in others:
        reservation_change(actor=halls.operator, reservation=other, gpus=4)
    return whole


class TestMaintenanceWindows:
    def test_the_preview_is_what_then_happens(self, halls, crowded):
        node = node_of(crowded)

        with previewed() as preview:
            schedule([node])

        assert (node_of(crowded), MaintenanceWindow.objects.count(), told(halls.vision_dev)) == (node, 0, "")
        schedule([node])
        settle()
        assert f"moves to {', '.join(crowded.cards_by_node())}. It is split" in preview.texts[1]
        assert set(preview.notices) == set(told(halls.vision_dev).split(" | "))

    def test_calling_it_off_tells_those_who_were_told_and_puts_a_reservation_together(self, halls, crowded):
        window = schedule([node_of(crowded)])
        settle()
        assert len(crowded.cards_by_node()) == 2

        maintenance_cancel(actor="test", window=window)

        assert (len(crowded.cards_by_node()), len(cards(crowded))) == (1, 8)
        assert "Planned maintenance is called off" in told(halls.vision_dev)
        assert "maintenance" not in told(halls.imaging_dev)

    def test_each_change_is_told_and_one_that_clears_a_reservation_puts_it_together(self, halls, crowded):
        node = node_of(crowded)
        window = schedule([node])
        settle()

        schedule([node], window=window)
        assert "has changed" not in told(halls.vision_dev)
        schedule([node], end=4, window=window)
        assert len(crowded.cards_by_node()) == 2
        schedule([node], 10, 11, window=window)

        assert told(halls.vision_dev).count("Planned maintenance has changed") == 2
        assert node_of(crowded) == node

    def test_cards_on_which_work_runs_are_not_regrouped(self, halls, clock, crowded):
        window = schedule([node_of(crowded)])
        settle()
        clock.shift(HOUR)
        (order,) = settle(halls.order(reservation=crowded.pk, gpus=2))
        held = cards(crowded)

        maintenance_cancel(actor="test", window=window)

        assert (order.state, cards(crowded)) == ("running", held)

    def test_the_preview_says_which_work_will_have_nowhere_to_go(self, halls):
        (order,) = settle(halls.order(halls.imaging, **L40S))
        settle(halls.order(**L40S, time_limit_s=HOUR))
        body = {"pool": "a-l40s", "starts_at": at(2), "ends_at": at(3), "reason": "Fans"}

        def effects(**more):
            return (
                rest(halls.operator).post("/api/v1/maintenance/preview/", body | more).json()["effects"][1:]
            )

        assert effects() == [f"Stopped with nowhere to go, so waiting until there is room: {order}."]
        its_node = order.placement.assignments[0]["node"]
        assert effects(nodes=[its_node]) == [f"Stopped and queued again, with room elsewhere: {order}."]


class TestOperations:
    @pytest.mark.parametrize("operation", [MAINTAIN, MARK_UNHEALTHY], ids=lambda each: each.code)
    def test_the_preview_tells_work_that_moves_from_work_that_waits(self, halls, clock, operation):
        first, second, _ = settle(*(halls.order(halls.imaging, gpus=2) for _ in range(3)))
        node = Node.objects.get(pk=first.placement.assignments[0]["node_id"])

        preview = operation_preview(actor="test", operation=operation, targets=[node])

        assert (node.closed, settle(first)[0].state) == (None, "running")
        equipment_operate(actor="test", operation=operation, targets=[node])
        for _ in range(4):
            settle(first, second)
            clock.shift(40)
        by_state = {order.state: order for order in (first, second)}
        assert preview.texts == [
            f"Stopped and queued again, with room elsewhere: {by_state['running']}.",
            f"Stopped with nowhere to go, so waiting until there is room: {by_state['queued']}.",
        ]

    def test_a_node_that_opens_again_puts_a_reservation_together(self, halls, crowded):
        node = node_of(crowded)
        equipment_operate(actor="test", operation=CORDON, targets=[node])
        settle()
        assert len(crowded.cards_by_node()) == 2

        equipment_operate(actor="test", operation=UNCORDON, targets=[node])

        assert node_of(crowded) == node

    def test_a_reservation_is_put_together_before_it_starts(self, halls, clock, crowded):
        node = node_of(crowded)
        for fault in ("Overheated", ""):
            nodes_record(pool=node.pool, reports=[replace(node_report(node), fault=fault)])
            settle()
        assert len(crowded.cards_by_node()) == 2

        clock.shift(HOUR - 600)
        settle()

        assert node_of(crowded) == node


class TestPromises:
    def test_a_pool_is_not_dedicated_under_a_reservation_that_cannot_move(self, halls):
        reservation = book(halls, **L40S)

        with refused("in_use", 409) as caught:
            dedicate(halls.pool_a, halls.clinic)

        assert f"{reservation} of research/vision" in caught.value.message
        with pytest.raises(Refusal, match="no others to give"):
            estate_apply(actor="test", content=b"pools: [{slug: a-l40s, tags: [x], required_tag: x}]")
        assert Pool.objects.filter(dedicated_to=None, required_tag="").count() == 2
        dedicate(halls.pool_a, halls.research)

    def test_a_reservation_moves_to_another_pool_at_its_site_and_its_order_runs(self, halls, clock):
        reservation = book(halls, **L40S)
        make_pool("spare", halls.hall_a, halls.l40s, nodes=2, gpus=4)
        file = b"pools: [{slug: a-l40s, dedicated_to: clinic}]"

        notes = estate_apply(actor="test", content=file, dry_run=True).notes
        estate_apply(actor="test", content=file)

        assert notes == [f"{reservation} of research/vision moves to {node_of(reservation)}."]
        assert told(halls.vision_dev).count("has new cards") == 1
        clock.shift(2 * HOUR)
        (order,) = settle(halls.order(reservation=reservation.pk, gpus=4))
        assert (order.state, order.placement.pool.slug) == ("running", "spare")

    def test_neither_a_tenant_nor_a_site_leaves_a_reservation_out_of_bounds(self, halls):
        book(halls, project=halls.imaging, **L40S)
        client = signed_in(halls.operator)

        for address, change in (
            (f"accounts/organisation/{halls.clinic.pk}", {"residency": "US"}),
            (f"accounts/project/{halls.imaging.pk}", {"required_tags": "hipaa"}),
            (f"catalogue/site/{halls.hall_a.pk}", {"country": "CH", "residency": ""}),
        ):
            assert "no others to give" in submit(client, f"/admin/{address}/change/", **change).text
        with pytest.raises(Refusal, match="no others to give"):
            estate_apply(actor="test", content=b"organisations: [{slug: clinic, residency: [US]}]")

    def test_owners_of_commitments_and_of_waiting_orders_are_told(self, halls):
        order = halls.order(gpu_model="H100-80GB")

        with previewed(True) as preview:
            dedicate(halls.pool_b, halls.clinic)

        assert f"no pool can take them any more: {order}" in preview.texts[0]
        assert "language-2026 of research/language lacks 8 of its 8 GPUs" in preview.texts[1]
        assert "No pool can take" in told(halls.vision_dev)
        assert "lacks 8" in told(halls.language_dev)

    def test_a_new_model_moves_a_reservation_or_is_refused(self, halls):
        reservation = book(halls, **L40S)
        first = node_of(reservation)
        first.gpu_model = halls.h100

        simulated_node_save(actor="test", node=first, gpus=4)

        second = node_of(reservation)
        assert (second != first, "has new cards" in told(halls.vision_dev)) == (True, True)
        file = f"pools: [{{slug: a-l40s, nodes: [{{name: {second}, gpu_model: H100-80GB}}]}}]"
        with pytest.raises(Refusal, match="no others to give"):
            estate_apply(actor="test", content=file.encode())

    def test_a_node_that_reports_another_model_loses_its_reservations(self, halls):
        reservation = book(halls, **L40S)

        for _ in range(2):
            report = replace(node_report(node_of(reservation)), product="H100-80GB")
            nodes_record(pool=halls.pool_a, reports=[report])
            settle(reservation)

        assert reservation.short_since
        assert all(news in told(halls.vision_dev) for news in ("has new cards", "has 0 of its 4 GPUs"))


def test_archiving_a_project_first_shows_what_it_cancels_and_nothing_of_another_tenant(halls):
    reservation, other = book(halls, 48, 50), book(halls, 48, 50, project=halls.imaging, **L40S)
    Project.objects.filter(pk=halls.imaging.pk).update(is_active=False)
    warning = f"{reservation} is cancelled for good"
    file = b"organisations: [{slug: research, projects: [{slug: vision, is_active: false}]}]"
    assert warning in estate_apply(actor="test", content=file, dry_run=True).notes[0]
    in_admin = f"/admin/accounts/project/{halls.vision.pk}/change/"
    assert warning in submit(signed_in(halls.operator), in_admin, is_active=[]).text
    head = signed_in(make_user("head", halls.research, "admin"))
    page = head.get(reverse("tenant-project", args=["research", "vision"]))

    asked = press(head, page, "Save details", is_active=[])

    assert (warning in asked.text, str(other) in asked.text) == (True, False)
    assert Project.objects.get(pk=halls.vision.pk).is_active
    press(head, asked, "Confirm")
    assert settle(reservation)[0].state == "cancelled"


def test_the_preview_of_a_change_is_what_the_reservation_is_charged(halls, clock):
    reservation = book(halls, 0, 4, gpus=2)
    set_price("5", gpu_model=halls.h100, plan="on-demand", valid_from=at(3))
    settle(halls.order(reservation=reservation.pk))
    clock.shift(HOUR)
    address = f"/api/v1/reservations/{reservation.pk}/"

    effects = rest(halls.vision_dev).post(f"{address}preview/", {"gpus": 4}).json()["effects"]

    assert effects[0] == "Its price rises by 24.40 USD, from 31.60 USD."
    assert (effects[1].endswith("56.00 USD in all."), len(cards(reservation))) == (True, 2)
    rest(halls.vision_dev).patch(address, {"gpus": 4})
    clock.shift(4 * HOUR)
    metering_catch_up()
    assert billed(reservation_id=reservation.pk) == 56
    assert costs_of(list(settle(reservation)))[reservation.pk].whole == 56_000_000


def test_neither_the_admin_nor_a_file_archives_a_project_that_has_a_commitment(halls):
    file = b"organisations: [{slug: research, projects: [{slug: language, is_active: false}]}]"
    with pytest.raises(Refusal, match="would go on being charged"):
        estate_apply(actor="test", content=file)
    in_admin = f"/admin/accounts/project/{halls.language.pk}/change/"

    assert "would go on being charged" in submit(signed_in(halls.operator), in_admin, is_active=[]).text
    assert Project.objects.get(pk=halls.language.pk).is_active
