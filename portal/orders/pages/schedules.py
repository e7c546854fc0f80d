"""The pages that list, create and change schedules."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts.models import Action
from common.times import known_zones
from portal.web.forms import refusals_on, refusals_told
from portal.web.guards import PageRequest
from portal.web.paging import paginate
from scheduling.models import OrderTemplate, Schedule
from scheduling.schedules import managing
from scheduling.schedules.cron import cron_text, due_times

TIMES_SHOWN = 3
BUTTONS: dict[str, Callable[..., object]] = {
    "pause": managing.schedule_pause,
    "resume": managing.schedule_resume,
    "delete": managing.schedule_delete,
}


class TemplateChoice(forms.ModelChoiceField[OrderTemplate]):
    def label_from_instance(self, obj: OrderTemplate) -> str:
        return f"{obj.name}, in {obj.project}"


class ScheduleForm(forms.Form):
    template = TemplateChoice(OrderTemplate.objects.none(), empty_label=None)
    name = forms.CharField(max_length=100, required=False, help_text="By default, its template's.")
    cron = forms.CharField(
        label="When",
        max_length=200,
        widget=forms.TextInput({"class": "font-monospace", "placeholder": "30 2 * * MON-FRI"}),
        help_text="As in cron: minute, hour, day of month, month and day of week.",
    )
    time_zone = forms.ChoiceField(choices=lambda: [(zone, zone) for zone in sorted(known_zones())])
    overlap = forms.BooleanField(label="Run even if the run before has not ended", required=False)
    catch_up = forms.BooleanField(label="Run the times that were missed, late", required=False)

    def __init__(
        self, request: PageRequest, templates: QuerySet[OrderTemplate], initial: dict[str, Any]
    ) -> None:
        super().__init__(request.POST or None, initial=initial)
        listed = templates.select_related("project__organisation").defer("body")
        self.fields["template"].queryset = listed  # type: ignore[attr-defined]


def _visible(request: PageRequest) -> QuerySet[Schedule]:
    related = ("project__organisation", "owner", "template__service")
    return Schedule.objects.for_user(request.user).select_related(*related).defer("template__body")


@login_required
def schedules(request: PageRequest) -> HttpResponse:
    page = paginate(request, _visible(request))
    context = {
        "page": page,
        "rows": [(schedule, cron_text(schedule.cron)) for schedule in page],
        "has_templates": OrderTemplate.objects.for_user(request.user, Action.ORDER).exists(),
    }
    return render(request, "chains/schedules.html", context)


@login_required
def new(request: PageRequest) -> HttpResponse:
    templates = OrderTemplate.objects.for_user(request.user, Action.ORDER).filter(project__is_active=True)
    initial = {"template": request.GET.get("template"), "time_zone": timezone.get_current_timezone_name()}
    form = ScheduleForm(request, templates, initial)
    if form.is_valid():
        with refusals_on(form):
            return redirect(managing.schedule_create(user=request.user, **form.cleaned_data))
    return render(request, "chains/schedule_new.html", {"form": form, "has_templates": templates.exists()})


@login_required
def detail(request: PageRequest, pk: int) -> HttpResponse:
    schedule = get_object_or_404(_visible(request), pk=pk)
    initial = {name: getattr(schedule, name) for name in ScheduleForm.base_fields}
    form = ScheduleForm(request, schedule.project.templates.all(), initial)
    if form.is_valid():
        with refusals_on(form):
            values = form.cleaned_data | {"name": form.cleaned_data["name"] or schedule.name}
            managing.schedule_update(user=request.user, schedule=schedule, **values)
            messages.success(request, f"The schedule {values['name']} is saved.")
            return redirect(schedule)
    times = () if schedule.paused else due_times(schedule.cron, schedule.time_zone, timezone.now())
    context = {
        "schedule": schedule,
        "when": cron_text(schedule.cron),
        "times": list(islice(times, TIMES_SHOWN)),
        "page": paginate(
            request, schedule.runs.select_related("order", "chain").defer("chain__body", "chain__steps"), 25
        ),
        "form": form,
        "may_act": managing.may_order(request.user, schedule.project_id),
    }
    return render(request, "chains/schedule.html", context)


@require_POST
@login_required
def press(request: PageRequest, pk: int, button: str) -> HttpResponse:
    schedule = get_object_or_404(_visible(request), pk=pk)
    with refusals_told(request):
        BUTTONS[button](user=request.user, schedule=schedule)
        if button == "delete":
            messages.success(request, f"The schedule {schedule} is deleted.")
            return redirect("schedules")
    return redirect(schedule)
