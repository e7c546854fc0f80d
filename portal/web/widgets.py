"""Writes form controls as Django's templates do. Those take a millisecond for one, and far more for a long list."""

from collections.abc import Callable
from html import escape
from typing import Any

from django import forms
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString, mark_safe


def _escaped(value: Any) -> str:
    return escape(value) if type(value) is str else conditional_escape(value)


def _attributes(attrs: dict[str, Any]) -> str:
    return "".join(
        f" {escape(name)}" if value is True else f' {escape(name)}="{_escaped(value)}"'
        for name, value in attrs.items()
        if value is not False
    )


def _input(context: dict[str, Any]) -> SafeString:
    widget = context["widget"]
    value = {} if widget["value"] is None else {"value": widget["value"]}
    own = _attributes({"type": widget["type"], "name": widget["name"], **value})
    return mark_safe(f"<input{own}{_attributes(widget['attrs'])}>")


def _label(context: dict[str, Any]) -> SafeString:
    label, tag = _escaped(context["label"]), escape(context["tag"])
    tagged = f"<{tag}{_attributes(context['attrs'] or {})}>{label}</{tag}>"
    return mark_safe(tagged if context["use_tag"] else label)


def _select_of(name: str, attrs: dict[str, Any], options: list[str]) -> SafeString:
    return mark_safe(f'<select name="{escape(name)}"{_attributes(attrs)}>{"".join(options)}</select>')


def _select(context: dict[str, Any]) -> SafeString:
    widget, parts = context["widget"], []
    for group, options, _ in widget["optgroups"]:
        listed = "".join(
            f'<option value="{escape(str(option["value"]))}"{_attributes(option["attrs"])}>'
            f"{_escaped(option['label'])}</option>"
            for option in options
        )
        parts.append(f'<optgroup label="{_escaped(group)}">{listed}</optgroup>' if group else listed)
    return _select_of(widget["name"], widget["attrs"], parts)


def _ticked(option: dict[str, Any]) -> str:
    box, own_id = _input({"widget": option}), option["attrs"].get("id")
    label = f"<label{_attributes({'for': own_id or False})}>{box} {_escaped(option['label'])}</label>"
    return f"<div>{label if option['wrap_label'] else box}</div>"


def _boxes(context: dict[str, Any]) -> SafeString:
    widget, parts = context["widget"], []
    for group, options, _ in widget["optgroups"]:
        listed = "".join(map(_ticked, options))
        parts.append(f"<div><label>{_escaped(group)}</label>{listed}</div>" if group else listed)
    own = _attributes({name: widget["attrs"].get(name) or False for name in ("id", "class")})
    return mark_safe(f"<div{own}>{''.join(parts)}</div>")


INPUTS = ("text", "number", "email", "url", "password", "hidden", "checkbox", "date", "datetime", "time")
# By the name of the template that each stands in for.
WRITERS: dict[str, Callable[[dict[str, Any]], SafeString]] = {
    **{f"django/forms/widgets/{kind}.html": _input for kind in INPUTS},
    "django/forms/widgets/select.html": _select,
    "django/forms/widgets/checkbox_select.html": _boxes,
    "django/forms/label.html": _label,
}


class NameSelect(forms.Select):
    """For choices that are pairs of plain strings, such as a thousand projects: it describes none before writing it."""

    def __init__(self, like: forms.Select) -> None:
        vars(self).update(vars(like))

    @staticmethod
    def suits(widget: forms.Widget) -> bool:
        return (
            type(widget) is forms.Select
            and isinstance(widget.choices, list)
            and all(type(value) is type(label) is str for value, label in widget.choices)
        )

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        choices: Any = self.choices
        wanted = self.format_value(value) or ()
        chosen = next((at for at, (each, _) in enumerate(choices) if each in wanted), None)
        options = [
            f'<option value="{escape(each)}"{" selected" if at == chosen else ""}>{escape(label)}</option>'
            for at, (each, label) in enumerate(choices)
        ]
        return _select_of(name, self.build_attrs(self.attrs, attrs), options)
