"""Posts egress, which no meter measures."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from billing.ledger import Ledger
from billing.models import Charge, LedgerLine, Meter
from billing.months import to_seconds
from billing.rating import Due
from billing.units import UNITS
from catalogue.models import Measure
from catalogue.money import divide
from common.errors import Refusal, invalid

MAX_KEY_LENGTH = 200
MAX_BYTES = 10**15
CLOCK_SKEW = timedelta(minutes=5)


@transaction.atomic
def egress_record(
    *, key: str, order_id: int, sent_bytes: int, starts_at: datetime, ends_at: datetime
) -> tuple[LedgerLine, bool]:
    """The line, and whether it is new. It is charged at the price, and in the month, of its start."""
    if not 0 < len(key) <= MAX_KEY_LENGTH:
        raise invalid("key", f"A key has 1 to {MAX_KEY_LENGTH} characters.")
    if not 0 <= sent_bytes <= MAX_BYTES:
        raise invalid("bytes", f"Give from 0 to {MAX_BYTES:,} bytes.")
    if not starts_at <= ends_at <= timezone.now() + CLOCK_SKEW:
        raise invalid("ends_at", "The end can be neither before the start nor in the future.")
    ledger = Ledger()
    if line := replayed(f"usage:{key}", order_id=order_id, quantity=sent_bytes):
        return line, False
    runs = Meter.objects.filter(order_id=order_id).order_by("start_s")
    meter = runs.filter(start_s__lte=to_seconds(starts_at)).last() or runs.first()
    if not meter:
        raise Refusal("unknown_order", f"No order {order_id} has run.", field="order")
    start_s = max(to_seconds(starts_at), meter.start_s)
    end_s = max(to_seconds(ends_at), start_s + 1)
    rates = ledger.rater.prices.rates(meter, Measure.EGRESS, start_s)
    rate = rates.agreed if rates else 0
    amount = divide(rate * sent_bytes, UNITS[Measure.EGRESS].steps)
    due = Due(Charge.USAGE, Measure.EGRESS, start_s, end_s, sent_bytes, amount, rate, rates, committed=False)
    line = LedgerLine(
        key=f"usage:{key}",
        item=ledger.meter_item(meter, due),
        order_id=order_id,
        placement_id=meter.placement_id,
        user=meter.user,
        tags=meter.tags,
        start_s=start_s,
        end_s=end_s,
        quantity=sent_bytes,
        amount=amount,
        effective=amount,
    )
    ledger.post([line])
    return line, True


def replayed(key: str, **facts: int) -> LedgerLine | None:
    """The line that was posted with this key, if there is one."""
    line = LedgerLine.objects.filter(key=key).first()
    if line and any(getattr(line, name) != value for name, value in facts.items()):
        message = "This key was already used with another amount, or for something else."
        raise Refusal("key_reused", message, field="key", status=409)
    return line
