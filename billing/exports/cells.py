"""CSV cells. A million lines leave no time for the csv module, so what lines share is written once."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
END = "\r\n"
WITHIN_HOUR = [f"{minute:02}:{second:02}Z" for minute in range(60) for second in range(60)]


@dataclass(frozen=True)
class Dialect:
    label: str
    separator: str = ","
    point: str = "."
    byte_order_mark: str = ""

    def text(self, value: str) -> str:
        """A spreadsheet would run a cell that looks like a formula, quoted or not."""
        if value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(FORMULA_STARTS):
            value = "'" + value
        # Both separators, since a reader may split at the other one.
        if any(mark in value for mark in ',;"\t\r\n'):
            return '"' + value.replace('"', '""') + '"'
        return value

    def texts(self, *values: str) -> str:
        return self.separator.join(map(self.text, values))

    def number(self, scaled: int, places: int = 6) -> str:
        if scaled < 0:
            return "-" + self.number(-scaled, places)
        digits = str(scaled).zfill(places + 1)
        return f"{digits[:-places]}{self.point}{digits[-places:]}"

    def cents(self, millionths: int) -> str:
        """Of an amount that is already rounded."""
        return self.number(millionths)[:-4]

    def row(self, *cells: str) -> str:
        return self.separator.join(cells) + END

    def header(self, columns: Iterable[str]) -> str:
        return self.byte_order_mark + self.row(*columns)


PLAIN = Dialect("Plain CSV")
DIALECTS = {
    "plain": PLAIN,
    "excel": Dialect("Excel", byte_order_mark="\ufeff"),
    "excel-semicolon": Dialect("Excel, with decimal commas", ";", ",", "\ufeff"),
}


@lru_cache(maxsize=4096)
def _hour(hours: int) -> str:
    return time.strftime("%Y-%m-%dT%H:", time.gmtime(hours * 3600))


def timestamp(seconds: int) -> str:
    return _hour(seconds // 3600) + WITHIN_HOUR[seconds % 3600]
