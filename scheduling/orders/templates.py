"""Saves and deletes order templates."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.audit import audit_record
from accounts.models import Action, User
from common.errors import Refusal, forbidden, invalid
from common.locking import lock
from scheduling.models import Order, OrderTemplate
from scheduling.orders.drafting import draft_of
from scheduling.orders.files import snapshots_keep
from scheduling.orders.request import OrderRequest
from scheduling.orders.submitting import variants_of


@transaction.atomic
def template_save(*, user: User, name: str, body: dict[str, Any], replace: bool = False) -> OrderTemplate:
    """The body of an order or of a sweep. Whether it can run is decided when it is ordered."""
    request = OrderRequest(**{field: value for field, value in body.items() if field != "variants"})
    order = draft_of(user, request).order
    if "variants" in body:
        variants_of(order, request, body["variants"])
    return template_store(user, name, body, [order], replace)


def template_store(
    user: User, name: str, body: dict[str, Any], drafts: Sequence[Order], replace: bool
) -> OrderTemplate:
    """`drafts` are the different orders that the body asks for."""
    order = drafts[0]
    if not 0 < len(name) <= 100:
        raise invalid("template_name", "Give the template a name of at most 100 characters.")
    if waits := next((each for each in drafts if each.after or each.not_before), None):
        field = "after" if waits.after else "not_before"
        raise invalid(field, f"A template is ordered at any time, so leave {field} out of it.")
    lock(f"templates of project {order.project_id}")
    taken = order.project.templates.filter(name=name).first()
    if taken and taken.body != body and not replace:
        message = (
            f"{order.project} has a template called {name} already, for {taken.service.name}."
            " Choose another name, or say that it is to be replaced."
        )
        raise Refusal("name_taken", message, field="template_name", status=409)
    template, created = OrderTemplate.objects.update_or_create(
        project=order.project,
        name=name,
        defaults={"service": order.service, "body": body, "updated_at": timezone.now()},
    )
    template.snapshots.set({snapshot for each in drafts for snapshot in snapshots_keep(each)})
    if taken and taken.body != body:
        template.schedules.update(owner=user)  # nobody's work is changed in another's name
    _audit(user, "create" if created else "update", template)
    return template


@transaction.atomic
def template_delete(*, user: User, template: OrderTemplate) -> None:
    if not OrderTemplate.objects.for_user(user, Action.ORDER).filter(pk=template.pk).exists():
        raise forbidden("Your role in this project does not allow changing its templates.")
    lock(f"templates of project {template.project_id}")
    if schedule := template.schedules.first():
        raise Refusal(
            "in_use", f"The schedule {schedule} orders this template. Delete that first.", status=409
        )
    _audit(user, "delete", template)
    template.delete()


def _audit(user: User, action: str, template: OrderTemplate) -> None:
    """Without the body, whose variables may hold what should have been a secret."""
    bare = OrderTemplate(
        pk=template.pk, project=template.project, service=template.service, name=template.name
    )
    audit_record(actor=user, action=action, target=bare)
