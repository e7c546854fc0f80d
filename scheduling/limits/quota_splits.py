"""A tenant's admins divide its quota among the projects and people below it. What an operator has set stays."""

from django.db import transaction

from accounts.members import require_manager
from accounts.models import Tenant, User
from accounts.models.tenants import scope_of
from accounts.models.users import user_named
from catalogue.models import GpuModel
from common.errors import forbidden, invalid
from common.locking import CAPACITY, lock
from common.units import from_thousandths
from scheduling.limits.quota_changes import quota_save_or_delete
from scheduling.limits.quotas import quotas_above
from scheduling.models import Quota
from scheduling.models.quotas import LIMITS

MAX_QUOTA = 10_000_000


def quota_at(
    tenant: Tenant, gpu_model: GpuModel | None, *, per_user: bool = False, user: User | None = None
) -> Quota:
    """The stored one, or a new one without limits."""
    scope = scope_of(tenant) | {"gpu_model": gpu_model, "per_user": per_user or bool(user), "user": user}
    return Quota.objects.filter(**scope).first() or Quota(**scope)


def person_named(name: str, tenant: Tenant, *, anyone: bool) -> User:
    """A tenant's admins can name only their organisation's people, and so learn of nobody else."""
    user, organisation = user_named(name), scope_of(tenant)["organisation"]
    if user and (anyone or user.memberships.filter(organisation=organisation).exists()):
        return user
    raise invalid("user", f"Nobody of that name has a role in {organisation.name}.")


@transaction.atomic
def quota_split(
    *,
    actor: User,
    tenant: Tenant,
    gpu_model: GpuModel | None,
    per_user: bool = False,
    user: str | None = None,
    **limits: int | None,
) -> Quota:
    """Sets the limits that are given, with GPUs in thousandths. A quota that then limits nothing is deleted."""
    per_user = per_user or bool(user)
    require_manager(actor, Quota(per_user=per_user, **scope_of(tenant)).governed_by)
    if not per_user and scope_of(tenant)["project"] is None:
        raise invalid("per_user", "An operator sets the organisation's own quota. Give per_user, or a user.")
    lock(CAPACITY)
    # One who has left may still have an exception to lift.
    has_left = Quota.objects.filter(user__username=user or "", **scope_of(tenant)).exists()
    person = person_named(user, tenant, anyone=actor.is_operator or has_left) if user else None
    quota = quota_at(tenant, gpu_model, per_user=per_user, user=person)
    quota.set_by_tenant |= not quota.pk
    if not actor.is_operator and not quota.is_tenants:
        raise forbidden(f"An operator has set the quota of {quota.default or quota}. Ask for more instead.")
    quota.set_by_tenant = not actor.is_operator
    for name, limit in limits.items():
        setattr(quota, name, limit)
    require_within_whole(quota)
    quota_save_or_delete(actor=actor, quota=quota)
    return quota


def require_within_whole(quota: Quota) -> None:
    """The parts may add up to more than the whole, which still holds. One part above it would mean nothing."""
    for whole in quotas_above(quota.tenant, quota.user_id):
        is_own = (whole.project_id, whole.per_user) == (quota.project_id, quota.per_user)
        for name in LIMITS if not is_own and whole.gpu_model_id in (None, quota.gpu_model_id) else ():
            part, limit = getattr(quota, name), getattr(whole, name)
            if part is not None and limit is not None and part > limit:
                shown = from_thousandths(limit) if name == "gpus" else limit
                if whole.project_id is None and not whole.per_user:
                    raise invalid(
                        name, f"The whole organisation has {shown:,}. Ask an operator for more first."
                    )
                raise invalid(name, f"The quota of {whole} is {shown:,}. Raise that first, or ask for more.")
