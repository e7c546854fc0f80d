"""Controls that are written in Python come out as Django's templates give them."""

import pytest
from django import forms
from django.forms.renderers import DjangoTemplates
from pytest_django.asserts import assertHTMLEqual

from portal.web.forms import Renderer
from portal.web.widgets import NameSelect

ODD = '"><b>&'
ATTRS = {"class": ODD, "disabled": False, "required": True, "max": 3}
NAMES = [("", "None"), (ODD, "<i>&"), ("same", "First"), ("same", "Second")]
GROUPED = [*NAMES, ("<Group>", [(1, "One"), (2, "Two")])]
INPUTS = (
    *(forms.TextInput, forms.NumberInput, forms.EmailInput, forms.URLInput, forms.PasswordInput),
    *(forms.HiddenInput, forms.CheckboxInput, forms.DateInput, forms.DateTimeInput, forms.TimeInput),
)
LISTS = (forms.Select, forms.SelectMultiple, forms.CheckboxSelectMultiple)


@pytest.mark.parametrize("value", [None, "", ODD, 2, "same"])
def test_a_control_is_written_as_django_writes_it(value):
    for widget in (*(kind(ATTRS) for kind in INPUTS), *(kind(ATTRS, GROUPED) for kind in LISTS)):
        own, usual = (widget.render(ODD, value, {"id": "x"}, each()) for each in (Renderer, DjangoTemplates))
        assertHTMLEqual(own, usual)
    names = forms.Select(ATTRS, NAMES)
    assert NameSelect.suits(names)
    assertHTMLEqual(
        NameSelect(names).render(ODD, value), names.render(ODD, value, renderer=DjangoTemplates())
    )


def test_other_lists_keep_their_own_widget():
    assert not NameSelect.suits(forms.Select(choices=GROUPED))
    assert not NameSelect.suits(forms.SelectMultiple(choices=NAMES))


@pytest.mark.parametrize("auto_id", ["id_%s", False])
def test_a_label_is_written_as_django_writes_it(auto_id):
    class Form(forms.Form):
        name = forms.CharField(label=ODD)

    own, usual = (
        Form(auto_id=auto_id, renderer=each())["name"].label_tag(attrs={"class": ODD})
        for each in (Renderer, DjangoTemplates)
    )
    assertHTMLEqual(own, usual)
