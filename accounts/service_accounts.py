"""Creates and deletes service accounts, and their tokens: identities for pipelines."""

import secrets

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.db import transaction

from accounts.audit import audit_record
from accounts.members import access_review, membership_grant, require_manager
from accounts.models import ApiToken, Organisation, ServiceAccount, Tenant, User
from accounts.models.base import validate_slug
from accounts.models.tenants import scope_of
from accounts.tokens import DEFAULT_DAYS, require_unscoped, token_create, token_revoke
from common.errors import Refusal, forbidden, invalid

MAX_ACCOUNTS = 200


@transaction.atomic
def service_account_create(*, actor: User, tenant: Tenant, name: str, role: str) -> ServiceAccount:
    require_unscoped(actor)
    require_manager(actor, tenant)
    try:
        validate_slug(name)
    except ValidationError as error:
        raise invalid("name", error.messages[0]) from None
    scope = scope_of(tenant)
    organisation = Organisation.objects.select_for_update(no_key=True).get(pk=scope["organisation"].pk)
    others = ServiceAccount.objects.filter(organisation=organisation)
    if others.filter(name=name).exists():
        raise invalid("name", f"{organisation.name} has a service account of that name.")
    if others.count() >= MAX_ACCOUNTS:
        raise Refusal("too_many", f"An organisation can have {MAX_ACCOUNTS} service accounts.", status=409)
    username = f"{name}.{organisation.slug}.bot"
    if User.objects.filter(username=username).exists():  # a deleted one keeps its name on its orders
        username = f"{name}.{organisation.slug}.{secrets.token_hex(3)}.bot"
    user = User.objects.create(username=username, password=make_password(None))
    account = ServiceAccount.objects.create(user=user, name=name, role=role, **scope)
    audit_record(actor=actor, action="create", target=account)
    membership_grant(actor=actor, user=user, tenant=tenant, role=role)
    return account


@transaction.atomic
def service_account_delete(*, actor: User, account: ServiceAccount) -> None:
    require_manager(actor, account.tenant)
    audit_record(actor=actor, action="delete", target=account)
    User.objects.filter(pk=account.user_id).update(is_active=False)
    account.user.memberships.all().delete()
    access_review(actor=actor, user=account.user, lost_in=[account.tenant])
    account.delete()


@transaction.atomic
def service_token_create(
    *,
    actor: User,
    account: ServiceAccount,
    name: str,
    days: int = DEFAULT_DAYS,
    scope: str = ApiToken.Scope.FULL,
) -> tuple[ApiToken, str]:
    # An operator may have given its user more, which the tenant's admins must not gain by this.
    require_manager(actor, account.tenant)
    for membership in account.user.memberships.all():
        require_manager(actor, membership.tenant)
    if account.user.has_global_role and not actor.is_operator:
        raise forbidden("It has a global role, so only an operator makes its tokens.")
    made = token_create(actor=actor, user=account.user, name=name, days=days, scope=scope)
    audit_record(actor=actor, action="issue token", target=account)
    return made


@transaction.atomic
def service_token_revoke(*, actor: User, account: ServiceAccount, token: ApiToken) -> None:
    require_manager(actor, account.tenant)
    token_revoke(actor=actor, token=token)
    audit_record(actor=actor, action="revoke token", target=account)
