"""Grants, changes and removes roles in a tenant, and ends the access that depended on them."""

from collections.abc import Iterable

from allauth.mfa.models import Authenticator
from django.db import transaction
from django.db.models import F, QuerySet

from accounts.audit import Actor, audit_record, audit_state, delete_audited
from accounts.models import Action, Invitation, Membership, Organisation, Project, Role, Tenant, User
from accounts.models.tenants import covering, scope_of
from accounts.notifications import admins_of, notify
from common.errors import Refusal, forbidden


def tenant_named(user: User, name: str, *, field: str) -> Tenant:
    """One that the user may see, by `research` or `research/vision`."""
    tenant: Tenant | None
    if "/" in name:
        tenant = Project.objects.for_user(user).at_path(name).first()
    else:
        tenant = Organisation.objects.for_user(user).filter(slug=name).first()
    if tenant is None:
        raise Refusal("not_found", "There is no such organisation or project.", field=field, status=404)
    return tenant


def manages(user: User, tenant: Tenant) -> bool:
    return type(tenant).objects.for_user(user, Action.MANAGE).filter(pk=tenant.pk).exists()


def require_manager(actor: Actor, tenant: Tenant) -> None:
    if isinstance(actor, User) and not manages(actor, tenant):
        raise forbidden(f"Only an admin of {tenant} can do that.")


def organisations_managed(user: User) -> QuerySet[Organisation]:
    """Those in which the user is an admin, if only of one project."""
    whole = Organisation.objects.for_user(user, Action.MANAGE)
    if user.is_operator:
        return whole
    in_part = Project.objects.for_user(user, Action.MANAGE).values("organisation")
    return whole | Organisation.objects.filter(pk__in=in_part)


def rank_of(role: str) -> int:
    return Role.values.index(role)


@transaction.atomic
def membership_grant(*, actor: Actor, user: User, tenant: Tenant, role: str) -> Membership:
    """Never lowers a role that the user has there already."""
    membership, created = Membership.objects.get_or_create(
        user=user, **scope_of(tenant), defaults={"role": role}
    )
    before = None if created else audit_state(membership)
    if not created and rank_of(role) <= rank_of(membership.role):
        return membership
    membership.role, membership.from_group = role, False
    membership.save()
    audit_record(actor=actor, action="create" if created else "update", target=membership, before=before)
    return membership


@transaction.atomic
def membership_change(*, actor: Actor, membership: Membership, role: str) -> Membership:
    membership = _changeable(actor, membership)
    if role != membership.role:
        _require_another_admin(actor, membership)
        before, membership.role = audit_state(membership), role
        membership.save()
        audit_record(actor=actor, action="update", target=membership, before=before)
        notify([membership.user], topic="access", subject=f"Your role in {membership.tenant} is now {role}")
        access_review(actor=actor, user=membership.user, lost_in=[membership.tenant])
    return membership


@transaction.atomic
def membership_remove(*, actor: Actor, membership: Membership) -> None:
    membership = _changeable(actor, membership)
    _require_another_admin(actor, membership)
    delete_audited(membership, actor)
    notify([membership.user], topic="access", subject=f"You no longer have a role in {membership.tenant}")
    access_review(actor=actor, user=membership.user, lost_in=[membership.tenant])


def _changeable(actor: Actor, membership: Membership) -> Membership:
    # Two admins who remove each other at once must not leave none.
    Organisation.objects.select_for_update(no_key=True).get(pk=membership.organisation_id)
    require_manager(actor, membership.tenant)
    current = Membership.objects.filter(pk=membership.pk, user__service_account=None).first()
    if current is None:
        raise Refusal("not_found", "No person has this role any more.", status=404)
    if current.from_group:
        message = "The identity provider's groups give this role, and would give it back. Change it there."
        raise Refusal("from_group", message, status=409)
    return current


def _require_another_admin(actor: Actor, membership: Membership) -> None:
    if membership.project_id or membership.role != Role.ADMIN or getattr(actor, "is_operator", True):
        return
    if not admins_of(membership.organisation).exclude(pk=membership.user_id).exists():
        message = (
            f"{membership.user} is the last admin of {membership.organisation.name}. Appoint another first."
        )
        raise Refusal("last_admin", message, status=409)


def _is_within(inner: Tenant, outer: Tenant) -> bool:
    if not isinstance(inner, Project):
        return inner == outer
    return outer.pk in inner.lineage if isinstance(outer, Project) else outer.pk == inner.organisation_id


@transaction.atomic
def access_review(*, actor: Actor, user: User, lost_in: Iterable[Tenant] = ()) -> None:
    """Call it after taking a role away, or making a user inactive. It ends whatever depended on that.

    Logins and most tokens belong to no tenant, so those in `lost_in` get a record of what has ended.
    """
    user = User.objects.get(pk=user.pk)
    removed = not user.is_active or not (user.has_global_role or user.memberships.exists())
    invitations = [one for one in Invitation.objects.filter(invited_by=user) if not manages(user, one.tenant)]
    tokens = [
        token
        for token in user.tokens.all()
        if removed or (token.project and not user.memberships.filter(covering(token.project)).exists())
    ]
    for row in (*invitations, *tokens):
        delete_audited(row, actor)
    if removed:
        logins_end(actor=actor, user=user)
    # Someone who is switched off keeps their roles, and can use none of them.
    for tenant in {*lost_in, *(held.tenant for held in user.memberships.all() if removed)}:
        reaching = [one for one in tokens if not one.project or _is_within(one.project, tenant)]
        ended = {
            "logins": "all" if removed else "",
            "tokens": ", ".join(one.name for one in reaching),
            "invitations": ", ".join(one.email for one in invitations if _is_within(one.tenant, tenant)),
        }
        if details := {f"ended {what}": which for what, which in ended.items() if which}:
            audit_record(actor=actor, action="end access", target=user, tenant=tenant, details=details)


@transaction.atomic
def logins_end(*, actor: Actor, user: User) -> None:
    """For good: making the user active again does not bring them back."""
    User.objects.filter(pk=user.pk).update(logins_ended=F("logins_ended") + 1)
    user.refresh_from_db(fields=["logins_ended"])
    audit_record(actor=actor, action="end logins", target=user)


@transaction.atomic
def time_zone_save(*, user: User, time_zone: str) -> None:
    before, user.time_zone = audit_state(user), time_zone
    user.save(update_fields=["time_zone"])
    audit_record(actor=user, action="update", target=user, before=before)


@transaction.atomic
def totp_reset(*, actor: Actor, user: User) -> None:
    Authenticator.objects.filter(user=user).delete()
    audit_record(actor=actor, action="reset authenticator", target=user)
    logins_end(actor=actor, user=user)


def managed_tenant(user: User, name: str) -> Tenant:
    tenant = tenant_named(user, name, field="tenant")
    require_manager(user, tenant)
    return tenant
