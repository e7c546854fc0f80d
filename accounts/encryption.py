"""The model field for credentials, which the database holds encrypted."""

from typing import Any

from django.db import models

from common.encryption import decrypt, encrypt
from common.restriction import WITHHELD, is_restricted


class EncryptedTextField(models.TextField[str, str]):
    def get_prep_value(self, value: Any) -> Any:
        return encrypt(value) if value else value

    def from_db_value(self, value: str | None, *_: object) -> str | None:
        return value and (WITHHELD if is_restricted() else decrypt(value, self))
