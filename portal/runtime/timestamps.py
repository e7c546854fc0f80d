"""Reads PostgreSQL's times with the standard library. Django's loader is in Python, and a list has a thousand."""

from datetime import UTC, datetime
from typing import Any

from psycopg.adapt import Loader


class TimeLoader(Loader):
    timezone = UTC  # the connection's. Django puts its own loader back if this differs.

    def load(self, data: Any) -> datetime:
        return datetime.fromisoformat(str(data, "ascii"))
