"""Encrypts credentials at rest. The current secret key encrypts; it and the old ones decrypt."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from common.restriction import require_unrestricted


def _cipher() -> MultiFernet:
    require_unrestricted("Credentials")
    keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    digests = (hashlib.sha256(f"berth.encryption:{key!s}".encode()).digest() for key in keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])


def encrypt(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode()


def decrypt(stored: str, what: object) -> str:
    try:
        return _cipher().decrypt(stored.encode()).decode()
    except InvalidToken:
        raise ImproperlyConfigured(
            f"{what} was encrypted with another secret key. Add that key to BERTH_OLD_SECRET_KEYS."
        ) from None
