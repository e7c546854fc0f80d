"""API tokens. Only a digest is stored, so a token is shown once."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.errors import Refusal, invalid
from accounts.models import ApiToken, User

DEFAULT_DAYS = 90
MAX_DAYS = 730
USE_RECORDED_EVERY = timedelta(minutes=5)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def token_create(*, actor: Actor, user: User, name: str, days: int = DEFAULT_DAYS) -> tuple[ApiToken, str]:
    if not 1 <= days <= MAX_DAYS:
        raise invalid("days", f"A token lasts from 1 to {MAX_DAYS} days.")
    secret = f"berth_{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(
        user=user,
        name=name,
        prefix=secret[:12],
        digest=digest_of(secret),
        expires_at=timezone.now() + timedelta(days=days),
    )
    audit_record(actor=actor, action="create", target=token)
    return token, secret


@transaction.atomic
def token_revoke(*, actor: Actor, token: ApiToken) -> None:
    audit_record(actor=actor, action="delete", target=token)
    token.delete()


def token_authenticate(secret: str) -> ApiToken:
    token = ApiToken.objects.select_related("user").filter(digest=digest_of(secret)).first()
    if token is None or not token.user.is_active:
        raise Refusal("invalid_token", "This API token is unknown or was revoked.", status=401)
    now = timezone.now()
    if token.expires_at <= now:
        raise Refusal("expired_token", f"This API token expired on {token.expires_at:%Y-%m-%d}.", status=401)
    if token.last_used_at is None or now - token.last_used_at > USE_RECORDED_EVERY:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token
