"""What every form of the portal shares."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from rest_framework.exceptions import ValidationError as BodyError

from accounts.errors import Refusal
from portal.api.problems import field_errors


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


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
    except BodyError as error:
        for path, message in field_errors(error.detail):
            show(path.partition(".")[0], message)
    except ValidationError as error:
        for field, problems in error.update_error_dict({}).items():
            show(field, " ".join(ValidationError(problems).messages))


@contextmanager
def refusals_told(request: HttpRequest) -> Iterator[None]:
    """For a button without a form: what a service refuses is shown on the next page."""
    try:
        yield
    except Refusal as refusal:
        messages.error(request, refusal.message)
