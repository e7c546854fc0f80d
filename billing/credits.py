"""Posts, lists and reverses credits."""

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
from catalogue.money import round_to_cents
from common.errors import Refusal, invalid
from common.previews import effect, foresee

MAX_REASON_LENGTH = 300


def credits_for(user: User) -> QuerySet[LedgerLine]:
    """The newest first. `reversal` is the id of the line that reverses one."""
    credits = LedgerLine.objects.for_user(user).filter(item__charge=Charge.CREDIT, is_reversal=False)
    reversals = LedgerLine.objects.filter(cause=OuterRef("pk"), is_reversal=True).values("pk")
    return credits.select_related("item").annotate(reversal=Subquery(reversals)).order_by("-pk")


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
    audit_record(actor=actor, action="credit", target=line)
    money = BillingSettings.current().money
    against = f"line {cause.pk}, which charged {money(cause.amount)}" if cause else "no particular charge"
    news = f"{project or organisation} is credited {money(amount)}"
    effect(f"{news} for {against}. Reason: {reason}")
    _announce(line, news)
    return line, True


@transaction.atomic
def credit_reverse(*, actor: Actor, credit: LedgerLine, reason: str) -> LedgerLine:
    """In the credit's month or, if that is closed, in the first open one."""
    reason, ledger = _reason(reason), Ledger()
    if credit.item.charge != Charge.CREDIT or credit.is_reversal:
        raise Refusal("wrong_state", f"Line {credit.pk} is not a credit.", status=409)
    if credit.corrections.filter(is_reversal=True).exists():
        raise Refusal("wrong_state", "This credit has been reversed already.", status=409)
    line = reversal_of(credit, reason)
    line.is_late = credit.is_late
    ledger.post([line])
    audit_record(actor=actor, action="reverse credit", target=line)
    owner = credit.item.project or credit.item.organisation
    news = f"The credit of {BillingSettings.current().money(line.amount)} to {owner} is reversed"
    effect(f"{news}. Reason: {reason}")
    _announce(line, news)
    return line


def _reason(text: str) -> str:
    if not 0 < len(text.strip()) <= MAX_REASON_LENGTH:
        raise invalid("reason", f"Give a reason of up to {MAX_REASON_LENGTH} characters. The tenant sees it.")
    return text.strip()


def _require_creditable(cause: LedgerLine, amount: int) -> None:
    if cause.amount <= 0 or cause.is_reversal:
        raise invalid("cause", f"Line {cause.pk} charged nothing that could be credited.")
    if cause.corrections.filter(is_reversal=True).exists():
        raise invalid("cause", f"Line {cause.pk} was reversed. Name the line that took its place.")
    credits = cause.corrections.filter(item__charge=Charge.CREDIT).exclude(corrections__is_reversal=True)
    credited = -credits.aggregate(all=Sum("amount", default=0))["all"]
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
