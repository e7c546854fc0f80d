"""Restricted requests, which are support's: the database takes no write, and gives no secret.

It holds below every view. `accounts/withholding.py` covers the columns, and whatever hands out a credential or a
tenant's bytes calls `require_unrestricted`.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection

from common.errors import Refusal

WITHHELD = "withheld"
READS = re.compile(
    r"[\s(]*(SELECT|BEGIN|SAVEPOINT|RELEASE|ROLLBACK|SET LOCAL|WITH(?!.*\b(INSERT|UPDATE|DELETE|MERGE)\b))\b",
    re.IGNORECASE | re.DOTALL,
)

_active = ContextVar("restricted", default=False)


def is_restricted() -> bool:
    return _active.get()


@contextmanager
def restricted() -> Iterator[None]:
    token = _active.set(True)
    try:
        with connection.execute_wrapper(_only_reads):
            yield
    finally:
        _active.reset(token)


def read_only() -> Refusal:
    return Refusal("read_only", "Support, and viewing as a user, can change nothing.", status=403)


def withheld(what: str) -> Refusal:
    return Refusal("withheld", f"{what} are withheld from support, and while viewing as a user.", status=403)


def require_unrestricted(what: str) -> None:
    if is_restricted():
        raise withheld(what)


def _only_reads(execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
    if not READS.match(sql):
        raise read_only()
    return execute(sql, *arguments)
