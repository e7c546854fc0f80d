"""What a back end gives to an order's containers."""

from common.errors import Refusal
from scheduling.models import Order, Placement, Secret


def berth_variables(placement: Placement, replica: int) -> dict[str, str]:
    """The attempt counts the runs that began, so above 1 there may be a checkpoint to go on from."""
    order = placement.order
    attempt = 1
    if order.started_at:
        attempt += order.placements.filter(pk__lt=placement.pk, started_at__isnull=False).count()
    return {"BERTH_ORDER": str(order.pk), "BERTH_REPLICA": str(replica), "BERTH_ATTEMPT": str(attempt)}


def secret_variables(order: Order) -> dict[str, str]:
    return {
        secret.name: secret.value
        for secret in _secrets(order, "secrets", order.secrets, Secret.Type.VARIABLE)
    }


def registry_credential(order: Order) -> Secret | None:
    if not order.registry_credential:
        return None
    return _secrets(order, "registry_credential", [order.registry_credential], Secret.Type.REGISTRY)[0]


def _secrets(order: Order, field: str, names: list[str], type: str) -> list[Secret]:
    found = list(Secret.objects.filter(project=order.project_id, type=type, name__in=names))
    if missing := sorted(set(names) - {secret.name for secret in found}):
        message = f"The project has no secret called {missing[0]}. Add it under Secrets, then order again."
        raise Refusal("missing_secret", message, field=field)
    return found
