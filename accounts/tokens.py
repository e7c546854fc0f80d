"""Creates, revokes and authenticates API tokens. Only a digest is stored, so a token is shown once."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.audit import Actor, audit_record, delete_audited
from accounts.models import Action, ApiToken, Project, User
from accounts.models.tenants import covering
from common.compiled import compiled
from common.errors import Refusal, invalid

DEFAULT_DAYS = 90
MAX_DAYS = 730
USE_RECORDED_EVERY = timedelta(minutes=5)
STRONGEST_ACTION = {"full": Action.MANAGE, "order": Action.ORDER, "read": Action.VIEW}


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def require_unscoped(actor: Actor) -> None:
    """For what concerns a person rather than a project, and could widen a token's reach."""
    if isinstance(actor, User) and actor.is_narrowed:
        raise out_of_scope("This needs a token that has the scope `full` and no project.")


def out_of_scope(message: str) -> Refusal:
    return Refusal("token_scope", message, status=403)


@transaction.atomic
def token_create(
    *,
    actor: Actor,
    user: User,
    name: str,
    days: int = DEFAULT_DAYS,
    scope: str = ApiToken.Scope.FULL,
    project: Project | None = None,
) -> tuple[ApiToken, str]:
    require_unscoped(actor)
    if project and not user.memberships.filter(covering(project)).exists():
        raise invalid("project", f"{user} has no role in {project}.")
    if not 1 <= days <= MAX_DAYS:
        raise invalid("days", f"A token lasts from 1 to {MAX_DAYS} days.")
    secret = f"berth_{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(
        user=user,
        name=name,
        scope=scope,
        project=project,
        prefix=secret[:12],
        digest=digest_of(secret),
        expires_at=timezone.now() + timedelta(days=days),
    )
    audit_record(actor=actor, action="create", target=token)
    return token, secret


@transaction.atomic
def token_revoke(*, actor: Actor, token: ApiToken) -> None:
    require_unscoped(actor)
    delete_audited(token, actor)


def token_authenticate(secret: str) -> ApiToken:
    return token_with_digest(digest_of(secret))


@compiled
def _tokens_with(digest: str) -> QuerySet[ApiToken]:
    return ApiToken.objects.select_related("user", "project").filter(digest=digest).order_by()


def token_with_digest(digest: str) -> ApiToken:
    token = next(iter(_tokens_with(digest)), None)
    if token is None or not token.user.is_active:
        raise Refusal("invalid_token", "This API token is unknown or was revoked.", status=401)
    now = timezone.now()
    if token.expires_at <= now:
        raise Refusal("expired_token", f"This API token expired on {token.expires_at:%Y-%m-%d}.", status=401)
    if token.last_used_at is None or now - token.last_used_at > USE_RECORDED_EVERY:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    _narrow(token.user, token)
    return token


def _narrow(user: User, token: ApiToken) -> None:
    user.most_action, user.only_project = STRONGEST_ACTION[token.scope], token.project
    # A global role is all or nothing, so only a token that cannot write keeps one and is still narrower.
    if token.project or token.scope == ApiToken.Scope.ORDER:
        user.is_operator = user.is_finance = user.is_support = False
