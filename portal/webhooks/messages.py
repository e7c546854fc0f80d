"""A delivery's body, and its signature as Standard Webhooks describes it."""

import base64
import hashlib
import hmac
import json
import secrets
from datetime import datetime
from typing import Any

from django.conf import settings

from accounts.models import Delivery, Webhook

SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def body_of(delivery: Delivery, format: str) -> bytes:
    body: dict[str, Any] = {
        "type": delivery.type,
        "timestamp": delivery.created_at.isoformat(),
        "data": delivery.data,
    }
    if format == Webhook.Format.SLACK:
        # Escaped, so that an order's name can neither mention a channel nor disguise a link.
        text = delivery.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        if settings.BERTH_PUBLIC_URL and (path := delivery.data.get("path")):
            text += f" <{settings.BERTH_PUBLIC_URL}{path}|Open>"
        body = {"text": text}
    return json.dumps(body, separators=(",", ":")).encode()


def headers_of(delivery: Delivery, body: bytes, secret: str, now: datetime) -> dict[str, str]:
    message_id, stamp = f"msg_{delivery.message_id.hex}", int(now.timestamp())
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{message_id}.{stamp}.".encode() + body, hashlib.sha256)
    return {
        "Content-Type": "application/json",
        "User-Agent": "Berth",
        "webhook-id": message_id,
        "webhook-timestamp": str(stamp),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
