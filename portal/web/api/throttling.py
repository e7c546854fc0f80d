"""The rate limit: so many requests a user in each minute of the clock."""

import logging
import time
from typing import Any

from django.conf import settings
from django.core.cache import caches
from redis import RedisError
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from accounts.models import User
from common.errors import Refusal

log = logging.getLogger(__name__)


class RateLimit(BaseThrottle):
    """A counter, where the framework's own throttles keep and rewrite a list of every request."""

    unusable_in = -1  # the minute in which the cache last failed

    def allow_request(self, request: Request, view: Any) -> bool:
        if isinstance(request.user, User):
            request_count(
                getattr(request.auth, "user", request.user)
            )  # the token's, not one who is viewed as
        return True


def request_count(user: User) -> None:
    """Refuses a request that is over the limit."""
    limit = settings.BERTH_API_REQUESTS_PER_MINUTE
    minute, second = divmod(int(time.time()), 60)
    if not limit or minute == RateLimit.unusable_in:
        return
    try:
        count = _count(f"requests:{user.pk}:{minute}")
    except RedisError as error:
        log.warning("Requests are not limited for a minute, because Redis does not answer: %s", error)
        RateLimit.unusable_in = minute
        return
    if count > limit:
        message = f"A user can send {limit:,} requests a minute. Try again in {60 - second} s."
        raise Refusal("throttled", message, status=429, retry_after=60 - second)


def _count(key: str) -> int:
    cache = caches["rates"]
    try:
        return cache.incr(key)
    except ValueError:
        return 1 if cache.add(key, 1, timeout=120) else cache.incr(key)
