"""Draws the admin's list of models, which is on each of its pages."""

from functools import lru_cache
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import mark_safe

register = template.Library()


@register.simple_tag
def admin_rows(models: list[dict[str, Any]], path: str, with_adding: bool) -> str:
    rows = []
    for model in models:
        url = model["admin_url"] or ""
        adding = (model["add_url"] or "") if with_adding else None
        rows.append(_row(str(model["name"]), url, adding, bool(url) and url in path))
    return mark_safe("\n".join(rows))


@lru_cache(maxsize=512)
def _row(name: str, url: str, add_url: str | None, is_current: bool) -> str:
    adding = format_html('<a href="{}" aria-label="Add to {}">Add</a>', add_url, name) if add_url else ""
    return format_html(
        '<tr{}><th scope="row"><a href="{}"{}>{}</a></th>{}</tr>',
        mark_safe(' class="current-model"' if is_current else ""),
        url,
        mark_safe(' aria-current="page"' if is_current else ""),
        name,
        "" if add_url is None else format_html("<td>{}</td>", adding),
    )
