"""Suspends an organisation, lifts that, and says what follows. `scheduling.limits.suspension` enforces it."""

from django.db import transaction
from django.utils import timezone

from accounts.audit import Actor
from accounts.models import Organisation, User
from accounts.notifications import admins_of, notify
from catalogue.saving import save_audited, stored_twin
from common.errors import forbidden
from common.locking import CAPACITY, lock
from common.previews import effect, named
from common.waking import wake
from scheduling.models import PLACED, Order, Reservation, State


@transaction.atomic
def suspension_set(
    *, actor: Actor, organisation: Organisation, suspended: bool, reason: str = ""
) -> Organisation:
    if isinstance(actor, User) and not actor.keeps_books:
        raise forbidden("Only finance staff and operators suspend an organisation, or lift that.")
    lock(CAPACITY)  # so that no cycle under way starts its work afterwards
    organisation = Organisation.objects.get(pk=organisation.pk)
    organisation.is_suspended, organisation.suspension_reason = suspended, reason.strip()
    suspension_announce(organisation)
    save_audited(organisation, actor)
    wake("scheduling.tasks.cycle")
    return organisation


def suspension_announce(organisation: Organisation) -> None:
    """Call it before saving an organisation."""
    stored = stored_twin(organisation)
    if stored is None or stored.is_suspended == organisation.is_suspended:
        return
    orders = Order.objects.filter(project__organisation=organisation)
    waiting = orders.filter(state=State.QUEUED).count()
    if organisation.is_suspended:
        news = f"{organisation.name} is suspended"
        body = f"Nothing new starts, and nothing is deleted. {organisation.suspension_reason}".rstrip()
        effect(f"{news}. {body}", warning=True)
        placed = orders.filter(state__in=PLACED).count()
        effect(
            f"Orders that go on, and are charged: {placed:,}. Orders that stay queued: {waiting:,}.", key=""
        )
        booked = Reservation.objects.holding().filter(
            project__organisation=organisation, ends_at__gt=timezone.now()
        )
        if held := [*booked, *(f"the commitment {each}" for each in organisation.commitments.binding())]:
            effect(f"Kept and charged, though no order can start in them: {named(held)}.", warning=True)
    else:
        news, body = f"{organisation.name} is no longer suspended", "Its queued orders can start again."
        effect(f"{news}.")
        effect(f"Queued orders that can start again: {waiting:,}.", key="")
    notify(admins_of(organisation), topic="access", subject=news, body=body, link="/")
