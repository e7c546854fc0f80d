"""Renders forms, and shows refusals on them."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from rest_framework.exceptions import ValidationError as BodyError

from accounts.models import ApiToken
from accounts.tokens import DEFAULT_DAYS
from common.errors import Refusal
from common.times import validate_year
from portal.web.api.problems import field_errors
from portal.web.widgets import WRITERS

LOCAL_TIME = "%Y-%m-%dT%H:%M"


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"

    def render(self, template_name: str, context: dict[str, Any], request: HttpRequest | None = None) -> str:
        if write := WRITERS.get(template_name):
            return write(context)
        return super().render(template_name, context, request)


def time_field(label: str, **options: Any) -> forms.DateTimeField:
    widget = forms.DateTimeInput(format=LOCAL_TIME, attrs={"type": "datetime-local"})
    return forms.DateTimeField(label=label, widget=widget, validators=[validate_year], **options)


@contextmanager
def refusals_on(form: forms.BaseForm) -> Iterator[None]:
    """Shows what a service refuses beside the field that it names, or else above the form."""

    def show(field: str | None, message: str) -> None:
        visible = field in form.fields and not form[str(field)].is_hidden
        form.add_error(field if visible else None, message)

    try:
        yield
    except Refusal as refusal:
        show(refusal.field, refusal.message)
        vars(form)["refusal"] = refusal
    except BodyError as error:
        for path, message in field_errors(error.detail):
            show(path.partition(".")[0], message)
    except ValidationError as error:
        for field, problems in error.update_error_dict({}).items():
            show(field, " ".join(ValidationError(problems).messages))


def refusal_shown(form: forms.BaseForm) -> Refusal | None:
    """For a page that offers a way out of it."""
    return vars(form).get("refusal")


@contextmanager
def refusals_told(request: HttpRequest) -> Iterator[None]:
    """For a button without a form: what a service refuses is shown on the next page."""
    try:
        yield
    except Refusal as refusal:
        messages.error(request, refusal.message)


def terms_digest(form: forms.BaseForm, cost: int | None) -> str:
    """The value of a preview's `confirmed` button, which then agrees to these answers at this cost and to no others."""
    return hashlib.sha256(repr([*(field.data for field in form), cost]).encode()).hexdigest()[:32]


def require_as_quoted(request: HttpRequest, price: Callable[[], int]) -> None:
    """For a form whose price is shown while it is filled in: it never acts at a higher one."""
    quoted = request.POST.get("quoted", "")
    if quoted.isdecimal() and len(quoted) < 30 and price() > int(quoted):
        message = "This costs more than the page showed, so nothing was done. Check the new price, then send it again."
        raise Refusal("stale", message, status=409)


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it, such as a laptop or a pipeline.")
    days = forms.IntegerField(label="Days until it expires", initial=DEFAULT_DAYS)
    scope = forms.ChoiceField(label="It may do", choices=ApiToken.Scope.choices, required=False)

    def clean_scope(self) -> str:
        return self.cleaned_data["scope"] or ApiToken.Scope.FULL
