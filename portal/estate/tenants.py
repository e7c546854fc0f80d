"""Applies users, and what belongs to an organisation."""

from typing import Any

from django.contrib.auth.hashers import make_password

from accounts.models import Membership, Organisation, Tenant, User
from accounts.models.access import GLOBAL_ROLES
from accounts.models.tenants import scope_of
from accounts.models.users import user_named
from accounts.relations import relation_set
from billing.contracts import budget_save, bundle_save, top_up_save
from billing.credits import charge_post
from billing.models import Budget, Bundle, Commitment, TopUp
from catalogue.models import Service, Site
from catalogue.money import to_millionths
from common.times import known_zones
from common.units import to_thousandths
from portal.estate import schema
from portal.estate.changes import Application, Change, assign, at, require
from portal.estate.problems import Place, refused
from portal.estate.projects import Projects
from scheduling.limits.quota_changes import quota_impact
from scheduling.limits.quota_splits import quota_at
from scheduling.limits.quotas import quota_check
from scheduling.limits.residency import residency_reason
from scheduling.models import Quota, SavedReport
from scheduling.models.quotas import LIMITS
from scheduling.reports.saved import report_save
from scheduling.reservations.contracts import commitment_save, postponement

CONTRACT_KEYS = ("gpu_model", "per_gpu_hour", "starts", "ends")


def _user_named(name: str) -> User:
    name = User.normalize_username(name)
    found = user_named(name) if "@" in name else User.objects.filter(username=name).first()
    return found or User(username=name, password=make_password(None))


def user_apply(run: Application, place: Place, entry: schema.User) -> None:
    user = _user_named(entry.username)
    values = entry.plain() | {"username": user.username}
    run.once((*place, "username"), f"the user {user}")
    if entry.time_zone and entry.time_zone not in known_zones():
        raise refused((*place, "time_zone"), "Use the name of a time zone, such as Europe/Berlin.")
    if entry.gives("roles"):
        given = [role for role in user.roles_from_groups if role not in entry.roles]
        values |= {f"is_{role}": role in (*entry.roles, *given) for role in GLOBAL_ROLES} | {
            "roles_from_groups": given
        }
    lost = [
        flag for flag in ("is_active", "is_operator", "is_finance", "is_support") if values.get(flag) is False
    ]
    if user == run.actor and {"is_active", "is_operator"}.intersection(lost):
        raise refused(place, "This would lock you out. Another operator can do it.")
    if user.pk and any(getattr(user, flag) for flag in lost):
        run.demoted.setdefault(user, [])
    run.save(place, user, values)


def reports_apply(run: Application, place: Place, entry: schema.User) -> None:
    """After the members, since a report's user must be able to see its owner."""
    for index, listed in enumerate(entry.reports):
        inner = (*place, "reports", index)
        report = run.row_for(inner, SavedReport, listed.slug, user=_user_named(entry.username))
        with run.changing(inner, report):
            report_save(actor=run.actor, report=assign(report, listed.plain()))


def organisation_apply(run: Application, place: Place, entry: schema.Organisation) -> Organisation:
    """Its own keys only: pools and prices may name it before its services exist."""
    organisation = run.row_for(place, Organisation, entry.slug)
    return run.save(place, organisation, {"name": organisation.name or entry.slug} | entry.plain())


def holdings_apply(run: Application, place: Place, entry: schema.Organisation, owner: Organisation) -> None:
    if entry.residency and all(residency_reason(owner, site) for site in Site.objects.all()):
        run.notes.append(f"No site is in {' and '.join(entry.residency)}, so {owner} can order nothing.")
    if entry.gives("services"):
        services = [run.find((*place, "services", n), Service, slug) for n, slug in enumerate(entry.services)]
        with run.changing(place, owner):
            relation_set(actor=run.actor, row=owner, name="services", related=services)
    projects = Projects(run, place, entry, owner)
    tenants: list[tuple[Place, schema.Organisation | schema.Project, Tenant]] = [
        (place, entry, owner),
        *projects.begin(),
    ]
    for tenant in tenants:
        _members(run, *tenant)
    quotas = [lowered for tenant in tenants for lowered in _quotas(run, *tenant)]
    for index, commitment in enumerate(entry.commitments):
        _commitment(run, (*place, "commitments", index), commitment, owner)
    for index, bundle in enumerate(entry.bundles):
        _bundle(run, (*place, "bundles", index), bundle, owner)
    for index, budget in enumerate(entry.budgets):
        _budget(run, (*place, "budgets", index), budget, owner)
    for index, charge in enumerate(entry.charges):
        _charge(run, (*place, "charges", index), charge, owner)
    projects.finish()
    # Last, so that a quota and the commitment under it can shrink together.
    for inner, quota in quotas:
        with at(inner):
            quota_check(quota)
        if effects := quota_impact(quota).summary():
            run.notes.append(f"The quota of {quota}: {effects}")


def _quotas(
    run: Application, place: Place, entry: schema.Organisation | schema.Project, tenant: Tenant
) -> list[tuple[Place, Quota]]:
    """Returns those that it lowered."""
    lowered = []
    for index, listed in enumerate(entry.quotas):
        if quota := _quota(run, (*place, "quotas", index), listed, tenant):
            lowered.append(((*place, "quotas", index), quota))
    return lowered


def _members(
    run: Application, place: Place, entry: schema.Organisation | schema.Project, tenant: Tenant
) -> None:
    scope = scope_of(tenant)
    for name, role in entry.members.items():
        inner, user = (*place, "members", name), _user_named(name)
        if role and not user.pk:
            run.save(inner, user, {})
        membership = Membership.objects.filter(user=user.pk, **scope).first()
        if membership and membership.role != role:
            run.demoted.setdefault(user, []).append(membership.tenant)
        if role:
            run.save(inner, membership or Membership(user=user, **scope), {"role": role, "from_group": False})
        elif membership:
            run.delete(membership)


def _quota(run: Application, place: Place, entry: schema.Quota, tenant: Tenant) -> Quota | None:
    model = run.gpu_model((*place, "gpu_model"), entry.gpu_model) if entry.gpu_model else None
    user = _user_named(entry.user) if entry.user else None
    if user and not user.pk:
        raise refused((*place, "user"), f"There is no user {entry.user!r}. List them under members or users.")
    if user and entry.per_user is False:
        raise refused((*place, "user"), "Only a per-user quota has exceptions by name.")
    quota = quota_at(tenant, model, per_user=bool(entry.per_user), user=user)
    run.once(place, f"the quota of {quota}")
    values = entry.plain()
    if entry.gives("gpus"):
        values["gpus"] = None if entry.gpus is None else to_thousandths(entry.gpus)
    if not values.keys() - {"per_user"}:
        require(entry, place, "gpus")
    if all(values.get(limit, getattr(quota, limit)) is None for limit in LIMITS):
        if quota.pk:
            run.delete(quota)
        quota.gpus = None
        return quota if user else None  # the default now holds for them
    before = quota.gpus
    run.save(place, quota, {"set_by_tenant": False} | values)
    if quota.gpus is None:
        return quota if user else None
    return quota if before is None or quota.gpus < before else None


def _contract_values(run: Application, place: Place, entry: Any, owner: Organisation) -> dict[str, Any]:
    values: dict[str, Any] = entry.plain()
    if entry.gives("project"):
        values["project"] = run.project((*place, "project"), owner, entry.project)
    if entry.gives("gpu_model"):
        values["gpu_model"] = run.gpu_model((*place, "gpu_model"), entry.gpu_model)
    if entry.gives("per_gpu_hour"):
        values["rate"] = to_millionths(entry.per_gpu_hour)
    return values | {
        f"{end}_at": run.zoned(getattr(entry, end)) for end in ("starts", "ends") if entry.gives(end)
    }


def _commitment(run: Application, place: Place, entry: schema.Commitment, owner: Organisation) -> None:
    commitment = run.row_for(place, Commitment, entry.slug, organisation=owner)
    if not commitment.pk:
        require(entry, place, "site", "gpus", *CONTRACT_KEYS)
    values = _contract_values(run, place, entry, owner)
    if entry.gives("site"):
        values["site"] = run.find((*place, "site"), Site, entry.site)
    with run.changing(place, commitment):
        commitment_save(actor=run.actor, commitment=assign(commitment, values))
    if later := postponement(commitment):
        run.notes.append(f"The commitment {commitment} cannot start as asked. {later}")


def _bundle(run: Application, place: Place, entry: schema.Bundle, owner: Organisation) -> None:
    bundle = run.row_for(place, Bundle, entry.slug, organisation=owner)
    if not bundle.pk:
        require(entry, place, "gpu_hours", *CONTRACT_KEYS)
    values = _contract_values(run, place, entry, owner)
    with run.changing(place, bundle):
        bundle_save(actor=run.actor, bundle=assign(bundle, values))


def _budget(run: Application, place: Place, entry: schema.Budget, owner: Organisation) -> None:
    project = run.project((*place, "project"), owner, entry.project)
    budget, values = (
        run.row_for(place, Budget, entry.slug, organisation=owner, project=project),
        entry.plain(),
    )
    if not budget.pk:
        require(entry, place, "limit")
    if entry.gives("limit"):
        values["limit"] = to_millionths(entry.limit)
    for end in filter(entry.gives, ("starts", "ends")):
        values[f"{end}_at"] = (moment := getattr(entry, end)) and run.zoned(moment)
    if values.get("starts_at") and not entry.gives("window"):
        values["window"] = Budget.Window.TERM
    for taken_back in TopUp.objects.filter(budget=budget.pk, reference__in=entry.top_ups):
        if entry.top_ups[taken_back.reference] is None:
            run.delete(taken_back)
    with run.changing(place, budget):
        budget_save(
            actor=run.actor, budget=assign(budget, values), delegate=values.get("set_by_tenant", False)
        )
    for reference, amount in entry.top_ups.items():
        if amount is not None:
            top_up = budget.top_ups.filter(reference=reference).first() or TopUp(
                budget=budget, reference=reference
            )
            with run.changing((*place, "top_ups", reference), top_up):
                top_up_save(actor=run.actor, top_up=assign(top_up, {"amount": to_millionths(amount)}))


def _charge(run: Application, place: Place, entry: schema.Charge, organisation: Organisation) -> None:
    run.once((*place, "key"), f"the charge {entry.key}", organisation)
    owner = run.project((*place, "project"), organisation, entry.project) or organisation
    with at(place):
        _, is_new = charge_post(
            actor=run.actor,
            key=entry.key,
            owner=owner,
            amount=to_millionths(entry.amount),
            reason=entry.reason,
        )
    if is_new:
        run.changes.append(Change("create", "one-off charge", entry.key))
