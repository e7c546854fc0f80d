"""Posts, lists and reverses what finance enters by hand: credits and one-off charges."""

from datetime import datetime

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery, Sum
from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.models import Organisation, Project, User
from accounts.notifications import admins_of, notify
from billing.ledger import Ledger, owner_fields, reversal_of
from billing.models import BillingSettings, Charge, Item, LedgerLine
from billing.models.contracts import split_owner
from billing.months import to_seconds
from billing.postings import replayed
from billing.spend import Overview
from billing.summary import BY_HAND
from catalogue.money import MILLION, round_to_cents
from common.errors import Refusal, invalid
from common.previews import effect, foresee

MAX_REASON_LENGTH = 300
MAX_CHARGE = 10**9
MAX_CHARGE_KEY_LENGTH = 100


def postings_for(user: User, *charges: Charge) -> QuerySet[LedgerLine]:
    """Of `BY_HAND`, the newest first. `reversal` is the id of the line that reverses one."""
    lines = LedgerLine.objects.for_user(user).filter(item__charge__in=charges, is_reversal=False)
    reversals = LedgerLine.objects.filter(cause=OuterRef("pk"), is_reversal=True).values("pk")
    return lines.select_related("item").annotate(reversal=Subquery(reversals)).order_by("-pk")


@transaction.atomic
def credit_post(
    *,
    actor: Actor,
    key: str,
    owner: Organisation | Project,
    amount: int,
    reason: str,
    cause: LedgerLine | None = None,
    now: datetime | None = None,
) -> tuple[LedgerLine, bool]:
    """Takes `amount` off the current month. `cause` is the line that it makes up for, if there is one."""
    if amount <= 0:
        raise invalid("amount", "A credit is more than zero.")
    reason = _reason(reason)
    organisation, project = split_owner(owner)
    if cause and not (
        cause.item.organisation_id == organisation.pk and project in (None, cause.item.project)
    ):
        raise invalid("cause", f"Line {cause.pk} was not charged to {owner}.")
    ledger = Ledger()
    project = cause.item.project if cause else project
    # It goes to the projects that bore the charge, wherever the project has moved since.
    bore = {"ancestry": cause.item.ancestry} if cause else {}
    item = ledger.item(charge=Charge.CREDIT, **owner_fields(organisation, project) | bore)
    if line := replayed(f"credit:{key}", amount=-amount, item_id=item.pk):
        return line, False
    if cause:
        _require_creditable(cause, amount)
    now_s = to_seconds(now or timezone.now())
    line = LedgerLine(
        key=f"credit:{key}",
        item=item,
        order_id=cause.order_id if cause else None,
        user=cause.user if cause else "",
        tags=cause.tags if cause else "",
        start_s=now_s,
        end_s=now_s + 1,
        quantity=0,
        amount=-amount,
        effective=-amount,
        is_late=bool(cause and ledger.closed and cause.period <= ledger.closed),
        cause=cause,
        note=reason,
    )
    ledger.post([line])
    audit_record(actor=actor, action="credit", target=line, tenant=project or organisation)
    money = BillingSettings.current().money
    against = f"line {cause.pk}, which charged {money(cause.amount)}" if cause else "no particular charge"
    news = f"{project or organisation} is credited {money(amount)}"
    effect(f"{news} for {against}. Reason: {reason}")
    _announce(line, news)
    return line, True


@transaction.atomic
def charge_post(
    *, actor: Actor, key: str, owner: Organisation | Project, amount: int, reason: str
) -> tuple[LedgerLine, bool]:
    """Adds a one-off charge to the current month, once for each key of the organisation. No budget refuses it."""
    if not 0 < amount <= MAX_CHARGE * MILLION:
        raise invalid("amount", f"A charge is more than zero, and at most {MAX_CHARGE:,}.")
    if not 0 < len(key) <= MAX_CHARGE_KEY_LENGTH:
        raise invalid("key", f"A key has 1 to {MAX_CHARGE_KEY_LENGTH} characters.")
    reason, (organisation, project) = _reason(reason), split_owner(owner)
    ledger, key = Ledger(), f"charge:{organisation.pk}:{key}"
    if line := replayed(key, amount=amount):
        if line.item.project != project:
            raise Refusal(
                "key_reused", "This key was already used for another owner.", field="key", status=409
            )
        return line, False
    item = ledger.item(charge=Charge.ONE_OFF, **owner_fields(organisation, project))
    now_s = to_seconds(timezone.now())
    line = LedgerLine(
        key=key,
        item=item,
        start_s=now_s,
        end_s=now_s + 1,
        quantity=0,
        amount=amount,
        effective=amount,
        note=reason,
    )
    ledger.post([line])
    audit_record(actor=actor, action="charge", target=line, tenant=owner)
    news = f"{owner} is charged {BillingSettings.current().money(amount)}"
    effect(f"{news}, once. Reason: {reason}")
    _announce(line, news)
    return line, True


def charge_key(line: LedgerLine) -> str:
    """The one that `charge_post` was given."""
    return line.key.split(":", 2)[2]


@transaction.atomic
def posting_reverse(*, actor: Actor, posting: LedgerLine, reason: str) -> LedgerLine:
    """In the month of the credit or charge or, if that is closed, in the first open one."""
    reason, ledger = _reason(reason), Ledger()
    if posting.item.charge not in BY_HAND or posting.is_reversal:
        raise Refusal("wrong_state", f"Line {posting.pk} is not a credit or a one-off charge.", status=409)
    what = Charge(posting.item.charge).label.lower()
    if posting.corrections.filter(is_reversal=True).exists():
        raise Refusal("wrong_state", f"This {what} has been reversed already.", status=409)
    if _credited(posting):
        raise Refusal("wrong_state", f"This {what} has been credited. Reverse its credits first.", status=409)
    line = reversal_of(posting, reason)
    line.is_late = posting.is_late
    ledger.post([line])
    owner = posting.item.project or posting.item.organisation
    audit_record(actor=actor, action=f"reverse {what}", target=line, tenant=owner)
    news = f"The {what} of {BillingSettings.current().money(abs(line.amount))} to {owner} is reversed"
    effect(f"{news}. Reason: {reason}")
    _announce(line, news)
    return line


def _reason(text: str) -> str:
    if not 0 < len(text.strip()) <= MAX_REASON_LENGTH:
        raise invalid("reason", f"Give a reason of up to {MAX_REASON_LENGTH} characters. The tenant sees it.")
    return text.strip()


def _credited(line: LedgerLine) -> int:
    credits = line.corrections.filter(item__charge=Charge.CREDIT).exclude(corrections__is_reversal=True)
    return -credits.aggregate(all=Sum("amount", default=0))["all"]


def _require_creditable(cause: LedgerLine, amount: int) -> None:
    if cause.amount <= 0 or cause.is_reversal:
        raise invalid("cause", f"Line {cause.pk} charged nothing that could be credited.")
    if cause.corrections.filter(is_reversal=True).exists():
        raise invalid("cause", f"Line {cause.pk} was reversed. Name the line that took its place.")
    credited = _credited(cause)
    # People read a line in cents, and may give back what they read.
    if credited + amount > max(cause.amount, round_to_cents(cause.amount)):
        money = BillingSettings.current().money
        earlier = f", of which {money(credited)} is credited already" if credited else ""
        message = f"Line {cause.pk} charged {money(cause.amount)}{earlier}. Its credits cannot come to more."
        raise invalid("amount", message)


def _announce(line: LedgerLine, news: str) -> None:
    notify(
        admins_of(line.item.project or line.item.organisation),
        topic="statement",
        subject=news,
        body=f"It is on the statement for {line.month.name}. Reason: {line.note}",
        link=f"/costs/ledger/?line={line.pk}",
    )
    foresee(_statements_note, line)


def _statements_note(lines: list[LedgerLine]) -> None:
    for line in lines:
        books = Overview(line.month, Item.objects.filter(organisation=line.item.organisation_id))
        total, money = sum(books.totals().values()), books.terms.money
        text = f"The statement of {line.item.organisation_name} for {line.month.name} then stands at {money(total)}."
        effect(f"{text} That is below zero." if total < 0 else text, warning=total < 0, key="")
