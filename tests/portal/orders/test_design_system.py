import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.template import Context, Template
from django.utils import timezone

from common.errors import Refusal, invalid
from portal.web.forms import refusals_on


def rendered(source, **values):
    return Template("{% load berth charts %}" + source).render(Context(values))


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("money:'EUR'", 1_234_565_000, "1,234.57 EUR"),
        ("money", -4_000, "0.00"),
        ("money", None, "—"),
        ("rate", 3_600_000, "3.60"),
        ("rate", 125, "0.000125"),
        ("gpus", 125, "0.125"),
        ("gpus", 8000, "8"),
        ("gib", 1536, "1.5 GiB"),
        ("percent", 0.5, "50%"),
        ("duration", 0, "0 s"),
        ("duration", 3605, "1 h"),
        ("duration", timedelta(hours=26, minutes=5), "1 d 2 h"),
    ],
)
def test_filters(name, value, text):
    assert rendered("{{ value|" + name + " }}", value=value) == text


def test_a_time_is_worded_in_the_active_zone():
    with timezone.override("Asia/Tokyo"):
        assert ">2 Mar 2020, 08:30<" in rendered("{{ at|when }}", at=datetime(2020, 3, 1, 23, 30, tzinfo=UTC))


def test_bars_are_stacked_to_scale_and_names_stay_text():
    series = {"<b>": [Decimal(1), 0], "second": [3, None]}
    chart = rendered('{% bar_chart labels series "Spend" height=100 %}', labels=["a", "b"], series=series)
    assert re.findall(r'<rect .*? y="([\d.]+)" .*? height="([\d.]+)"', chart) == [
        ("75.0", "25.0"),
        ("0.0", "75.0"),
    ]
    assert "<b>" not in chart


def test_a_line_breaks_at_a_gap():
    chart = rendered('{% line_chart labels series "Use" %}', labels="abcd", series={"use": [1, 2, None, 0]})
    assert re.findall("[ML]", re.search(r' d="(.*?)"', chart)[1]) == ["M", "L", "M"]


def test_a_chart_without_data_says_so():
    assert "Nothing to show" in rendered('{% bar_chart labels series "Spend" %}', labels=[], series={})


class Named(forms.Form):
    name = forms.CharField()


@pytest.mark.parametrize(
    ("error", "field"),
    [
        (invalid("name", "No."), "name"),
        (invalid("elsewhere", "No."), "__all__"),
        (Refusal("quota", "No."), "__all__"),
        (ValidationError({"name": "No."}), "name"),
        (ValidationError("No."), "__all__"),
    ],
)
def test_a_refusal_lands_beside_its_field_and_the_input_is_kept(error, field):
    form = Named({"name": "typed"})
    with refusals_on(form):
        raise error
    assert form.errors == {field: ["No."]}
    assert "No." in str(form)
    assert 'value="typed"' in str(form)


def test_templates_hold_nothing_that_the_security_policy_blocks_and_no_unknown_icon():
    sprite = (settings.ASSETS / "static/vendor/tabler/icons.svg").read_text()
    for path in (settings.ASSETS / "templates").rglob("*.html"):
        source = path.read_text()
        if "{% load berth" not in source and "{% extends" not in source:
            continue
        assert not re.search(r'\sstyle="|<style|<script>|\son[a-z]+="', source), path
        for name in re.findall(r'(?:{% icon |symbol=)"([\w-]+)"', source):
            assert f'id="{name}"' in sprite, (path, name)
