"""Reservations that are left short all at once, as by the drain of their pool."""

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import Notification
from scheduling.models import Order, Reservation
from scheduling.operations.equipment import DRAIN, equipment_operate, operation_preview
from scheduling.reservations.repair import DISTANT_RETRY, RETRY, reservations_repair
from tests.builders import make_user
from tests.scheduling.reservations.holds import book


def test_a_drains_preview_makes_no_query_for_each_reservation(halls):
    def queries_with(starts):
        for start in starts:
            row = book(halls, start, start + 1, project=halls.language if start % 4 else halls.vision)
        with CaptureQueriesContext(connection) as queries:
            preview = operation_preview(actor="test", operation=DRAIN, targets=[row.pool])
        assert len(preview.effects) == len(preview.notices) == Reservation.objects.count()
        return len(queries)

    queries_with([2])
    assert queries_with([4]) == queries_with(range(6, 20, 2))


def test_each_has_its_own_readers_and_its_own_next_try(halls):
    near, far = book(halls, 2, 4), book(halls, 48, 50, project=halls.language)
    colleague, head = make_user("colleague", halls.vision), make_user("head", halls.language, "admin")
    Order.objects.filter(pk=halls.order(reservation=near.pk, gpus=1).pk).update(created_by=colleague)
    preview = operation_preview(actor="test", operation=DRAIN, targets=[near.pool])
    equipment_operate(actor="test", operation=DRAIN, targets=[near.pool])
    now = timezone.now().replace(microsecond=0)

    reservations_repair(now)

    times = Reservation.objects.values_list("short_since", "repair_at")
    assert list(times) == [(now, now + RETRY), (now, now + DISTANT_RETRY)]
    people = {halls.vision_dev, halls.language_dev, halls.operator, colleague, head}
    for row, own in ((near, {halls.vision_dev, colleague}), (far, {halls.language_dev, head})):
        subject = f"{row} has 0 of its 8 GPUs"
        readers = {each.user for each in Notification.objects.filter(subject=subject)}
        assert (readers & people, len(readers)) == (own | {halls.operator}, preview.notices[subject])
