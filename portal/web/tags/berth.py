"""The design system's tags and filters."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from html import escape
from typing import Any

from django import template
from django.forms import BoundField, Select
from django.templatetags.static import static
from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from catalogue.money import divide, from_millionths, money_text, round_to_cents
from common.times import with_times_in
from common.units import WHOLE, bytes_text, from_thousandths, to_gib
from portal.web.widgets import NameSelect

register = template.Library()

NOTHING = "—"
TONES = {
    "green": ("running", "active", "healthy", "confirmed", "approved", "ready", "open"),
    "blue": ("starting", "succeeded", "provisioning", "scheduled", "booked", "closed"),
    "yellow": ("queued", "stopping", "draining", "degraded", "maintenance", "pending", "preempted"),
    "purple": ("awaiting_approval",),
    "red": ("failed", "rejected", "unhealthy", "quarantined", "no_show", "unreachable"),
}
# Tables have hundreds of these, and `dateformat` takes ten times as long.
USUAL_PATTERNS = {
    "j M, H:i": "{0.day} {0:%b, %H:%M}",
    "j M Y, H:i": "{0.day} {0:%b %Y, %H:%M}",
    "j M Y": "{0.day} {0:%b %Y}",
}
TONE_OF = {state: tone for tone, states in TONES.items() for state in states}


@register.filter
def money(millionths: int | None, currency: str = "") -> str:
    """An amount, rounded to cents."""
    if not isinstance(millionths, int):
        return NOTHING
    return f"{from_millionths(round_to_cents(millionths)):,.2f} {currency}".strip()


@register.filter
def rate(millionths: int | None, currency: str = "") -> str:
    """A price, with as many decimals as it has."""
    return f"{money_text(millionths)} {currency}".strip() if isinstance(millionths, int) else NOTHING


@register.filter
def gpus(thousandths: int | None) -> str:
    """Rounded from 1 up, since 77.375 reads as thousands in much of Europe."""
    if not isinstance(thousandths, int):
        return NOTHING
    return f"{from_thousandths(thousandths if thousandths < WHOLE else divide(thousandths, 10) * 10):,}"


@register.filter
def gib(mib: int | None) -> str:
    return f"{round(to_gib(mib), 2):,} GiB" if isinstance(mib, int) else NOTHING


@register.filter
def percent(share: float | None) -> str:
    return f"{share * 100:.1f}".removesuffix(".0") + "%" if isinstance(share, int | float) else NOTHING


@register.filter
def duration(length: float | timedelta | None) -> str:
    """Seconds or a timedelta, in its two largest units."""
    if not isinstance(length, int | float | timedelta):
        return NOTHING
    left = max(0, round(length.total_seconds() if isinstance(length, timedelta) else length))
    parts: list[tuple[int, str]] = []
    for unit, seconds in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, left = divmod(left, seconds)
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count} {unit}" for count, unit in parts[:2] if count) or "0 s"


def _time(local: datetime, text: str) -> str:
    title = f"{local:%Y-%m-%d %H:%M:%S %Z}"
    return mark_safe(f'<time datetime="{local.isoformat()}" title="{escape(title)}">{escape(text)}</time>')


@register.filter
def when(moment: datetime | None, pattern: str = "") -> str:
    """A time in the reader's zone."""
    if not moment:
        return NOTHING
    local = timezone.localtime(moment)
    if not pattern:
        is_this_year = local.year == timezone.now().astimezone(local.tzinfo).year
        pattern = "j M, H:i" if is_this_year else "j M Y, H:i"
    usual = USUAL_PATTERNS.get(pattern)
    return _time(local, usual.format(local) if usual else dateformat.format(local, pattern))


register.filter("with_local_times", with_times_in)


@register.filter
def ago(moment: datetime | None) -> str:
    if not moment:
        return NOTHING
    seconds = (timezone.now() - moment).total_seconds()
    length = " ".join(duration(abs(seconds)).split()[:2])
    return _time(timezone.localtime(moment), f"{length} ago" if seconds >= 0 else f"in {length}")


@register.filter("tone")
def tone_of(state: str) -> str:
    return TONE_OF.get(state, "grey")


@register.simple_tag
@lru_cache
def badge(state: str, tone: str = "") -> str:
    label = str(state).replace("_", " ")
    tone = tone or tone_of(state)
    return format_html('<span class="badge tone tone-{}">{}</span>', tone, label[:1].upper() + label[1:])


@register.simple_tag
def simulated(pool: Any) -> str:
    if not (pool and pool.can.simulated):
        return ""
    return format_html('<span class="badge tone tone-purple" title="{}">Simulated</span>', "Runs no code")


@register.simple_tag
@lru_cache
def icon(name: str, classes: str = "") -> str:
    sprite = static("vendor/tabler/icons.svg")
    return format_html(
        '<svg class="icon {}" aria-hidden="true"><use href="{}#{}"/></svg>', classes, sprite, name
    )


@register.simple_tag
def gauge(used: float | None, limit: float | None) -> str:
    """A bar beside figures that say the same, so screen readers skip it."""
    share = min(1.0, (used or 0) / limit) if limit else 0.0
    bar = f'<rect width="{round(share * 100, 1)}%" height="100%"/>'
    return mark_safe(f'<svg class="gauge{" is-high" if share >= 0.9 else ""}" aria-hidden="true">{bar}</svg>')


@register.filter
def control(field: BoundField) -> str:
    widget = field.field.widget
    style = "form-select" if isinstance(widget, Select) else "form-control"
    if field.widget_type == "checkbox":
        style = "form-check-input"
    attrs: dict[str, Any] = {"class": f"{style} {widget.attrs.get('class', '')}".strip()}
    return field.as_widget(NameSelect(widget) if NameSelect.suits(widget) else None, attrs)


@register.filter
def options(names: Iterable[str], selected: str = "") -> SafeString:
    """A template's loop is too slow for a thousand projects."""
    chosen = escape(selected)
    return mark_safe(
        "".join(
            f'<option value="{name}"{" selected" if name == chosen else ""}>{name}</option>'
            for name in map(escape, names)
        )
    )


@register.inclusion_tag("partials/empty.html")
def empty_state(
    title: str, text: str, url: str = "", action: str = "", symbol: str = "inbox"
) -> dict[str, str]:
    return {"title": title, "text": text, "url": url, "action": action, "symbol": symbol}


@register.inclusion_tag("partials/figure.html")
def figure(label: str, value: object, note: str = "") -> dict[str, object]:
    return {"label": label, "value": value, "note": note}


@register.inclusion_tag("partials/snippet.html")
def snippet(text: str) -> dict[str, str]:
    return {"text": text}


@register.filter
def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


register.filter("bytes", bytes_text)
