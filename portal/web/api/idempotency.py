"""`Idempotency-Key` on every POST: a repeat gets the first answer, and does nothing."""

from collections.abc import Callable
from datetime import timedelta

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from drf_spectacular.utils import OpenApiParameter

from accounts.idempotency import key_reused, require_usable_key
from accounts.models import ApiToken, IdempotencyRecord
from accounts.tokens import token_authenticate
from common.errors import Refusal
from portal.web.api.access import ONLY_ASK, bearer_secret
from portal.web.api.problems import is_api, refused

KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="Repeating a request with the same key returns what the first one made.",
)

HEADER = "Idempotency-Key"
KEPT_FOR = timedelta(hours=24)
KEPT_HEADERS = ("Content-Type", "Content-Disposition", "Location")
# These store the key with what they make, in one transaction and for good.
KEEP_THEIR_OWN = {"/api/v1/orders/", "/api/v1/sweeps/", "/api/v1/chains/", "/api/v1/reservations/"}


class IdempotencyMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        key = request.headers.get(HEADER, "")
        applies = request.method == "POST" and request.path_info not in KEEP_THEIR_OWN | ONLY_ASK
        token = _token_of(request) if key and applies and is_api(request) else None
        if token is None:
            return self.get_response(request)
        try:
            kept = _claim(token, key, request)
        except Refusal as refusal:
            return refused(refusal)
        if kept.status:
            return HttpResponse(kept.body, status=kept.status, headers=kept.headers)
        response, claim = self.get_response(request), IdempotencyRecord.objects.filter(pk=kept.pk)
        if response.status_code < 300:
            headers = {name: response[name] for name in KEPT_HEADERS if name in response}
            body = None if "no-store" in response.get("Cache-Control", "") else response.text
            claim.update(status=response.status_code, headers=headers, body=body)
        else:
            claim.delete()
        return response


def _token_of(request: HttpRequest) -> ApiToken | None:
    try:
        return token_authenticate(bearer_secret(request) or "")
    except Refusal:
        return None  # the route says why


def _claim(token: ApiToken, key: str, request: HttpRequest) -> IdempotencyRecord:
    require_usable_key(key)
    digest = _digest(request)
    IdempotencyRecord.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
    kept, is_new = IdempotencyRecord.objects.get_or_create(
        token=token, key=key, defaults={"request_digest": digest}
    )
    if kept.request_digest != digest:
        raise key_reused()
    if not is_new and not kept.status:
        message = "The first request with this key is not answered yet. Try again, or read what it did."
        raise Refusal("idempotency_key_in_use", message, status=409)
    if kept.status and kept.body is None:
        message = (
            "The first request with this key was carried out. Its answer held a secret, and was not kept."
        )
        raise Refusal("already_done", message, status=409)
    return kept


def _digest(request: HttpRequest) -> str:
    """Keyed, because a body may hold a password."""
    try:
        body = request.body
    except RequestDataTooBig:  # only a route that streams its body takes this much
        body = request.headers.get("Content-Length", "").encode()
    return salted_hmac(
        __name__, f"{request.get_full_path()} ".encode() + body, algorithm="sha256"
    ).hexdigest()
