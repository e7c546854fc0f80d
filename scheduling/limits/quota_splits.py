"""An organisation's admins divide its quota among its projects. They cannot change what an operator has set."""

from django.db import transaction
from django.db.models import Q

from accounts.members import require_manager
from accounts.models import Project, User
from catalogue.models import GpuModel
from common.errors import forbidden, invalid
from common.locking import CAPACITY, lock
from common.units import from_thousandths
from scheduling.limits.quota_changes import quota_save_or_delete
from scheduling.limits.quotas import LIMITS
from scheduling.models import Quota

MAX_QUOTA = 10_000_000


@transaction.atomic
def quota_split(*, actor: User, project: Project, gpu_model: GpuModel | None, **limits: int | None) -> Quota:
    """Sets the limits that are given, with GPUs in thousandths. A quota that then limits nothing is deleted."""
    require_manager(actor, project.organisation)
    lock(CAPACITY)
    scope = {"organisation": project.organisation, "project": project, "gpu_model": gpu_model}
    quota = Quota.objects.filter(**scope).first() or Quota(set_by_tenant=True, **scope)
    if not quota.set_by_tenant and not actor.is_operator:
        raise forbidden(f"An operator has set the quota of {quota}. Ask for more instead.")
    quota.set_by_tenant = not actor.is_operator
    for name, limit in limits.items():
        setattr(quota, name, limit)
    require_within_organisation(quota)
    quota_save_or_delete(actor=actor, quota=quota)
    return quota


def require_within_organisation(quota: Quota) -> None:
    """The parts may add up to more than the whole, which still holds. One part above it would mean nothing."""
    models = Q(gpu_model=None) | Q(gpu_model=quota.gpu_model_id)
    for whole in Quota.objects.filter(models, organisation=quota.organisation_id, project=None):
        for name in LIMITS:
            part, limit = getattr(quota, name), getattr(whole, name)
            if part is not None and limit is not None and part > limit:
                shown = from_thousandths(limit) if name == "gpus" else limit
                raise invalid(name, f"The whole organisation has {shown:,}. Ask an operator for more first.")
