"""A choice among an installation's tenants, of which there may be thousands."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.forms.utils import flatatt
from django.utils.html import format_html
from django.utils.safestring import SafeString

from portal.templatetags.finance import options


class Select(forms.Select):
    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        names = options((str(each) for each, _ in self.choices), value or "")
        return format_html(
            '<select name="{}"{}>{}</select>', name, flatatt(self.build_attrs(self.attrs, attrs)), names
        )


def names_offer(field: forms.Field, names: Iterable[str]) -> None:
    assert isinstance(field, forms.ChoiceField)
    field.widget = Select()
    field.choices = [(name, name) for name in names]
