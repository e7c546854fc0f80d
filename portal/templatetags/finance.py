from collections.abc import Iterable
from html import escape

from django import template
from django.utils.safestring import SafeString, mark_safe

from catalogue.money import from_millionths

register = template.Library()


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


@register.filter
def quantity(millionths: int | None, places: int = 2) -> str:
    return f"{from_millionths(millionths):,.{places}f}" if isinstance(millionths, int) else "—"
