"""Billing months. The ledger keeps a month as YYYYMM and a time as whole seconds since 1970."""

import re
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from typing import Self

from common.errors import invalid


def to_seconds(moment: datetime) -> int:
    return int(moment.replace(microsecond=0).timestamp())


def to_moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


@lru_cache(maxsize=1024)
def _start_s(month: int, zone: tzinfo) -> int:
    return to_seconds(datetime(month // 100, month % 100, 1, tzinfo=zone))


class Month(int):
    @classmethod
    def at(cls, seconds: int, zone: tzinfo) -> Self:
        local = datetime.fromtimestamp(seconds, zone)
        return cls(local.year * 100 + local.month)

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(r"2[0-9]{3}-(0[1-9]|1[0-2])", text):
            raise invalid("period", f"{text[:20]!r} is not a month such as 2026-03.")
        return cls(text.replace("-", ""))

    @property
    def label(self) -> str:
        return f"{self // 100}-{self % 100:02}"

    @property
    def first_day(self) -> date:
        return date(self // 100, self % 100, 1)

    @property
    def name(self) -> str:
        return f"{self.first_day:%B %Y}"

    @property
    def following(self) -> "Month":
        return Month(self + (89 if self % 100 == 12 else 1))

    @property
    def previous(self) -> "Month":
        return Month(self - (89 if self % 100 == 1 else 1))

    def start_s(self, zone: tzinfo) -> int:
        return _start_s(self, zone)

    def end_s(self, zone: tzinfo) -> int:
        return self.following.start_s(zone)
