"""Forms that search for, book and change a reservation."""

from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.utils import timezone

from accounts.models import Action, Project, User
from billing.models import Commitment
from portal.web.forms import LOCAL_TIME, time_field
from scheduling.models import Pool, Repeat, Reservation
from scheduling.reservations.request import ReservationRequest
from scheduling.reservations.terms import MAX_GPUS
from scheduling.reservations.timeline import installed_by_pool
from scheduling.reservations.windows import MAX_OCCURRENCES, in_utc

FILLING_IN = timedelta(minutes=15)  # a start that was now when the form opened still means now


def local_text(moment: datetime) -> str:
    return timezone.localtime(moment).strftime(LOCAL_TIME)


class PlaceForm(forms.Form):
    gpus = forms.IntegerField(label="GPUs", min_value=1, max_value=MAX_GPUS, initial=1)
    gpu_model = forms.ChoiceField(label="GPU model")
    site = forms.ChoiceField(required=False)

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        visible = set(Pool.objects.for_user(user).values_list("pk", flat=True))
        places = {
            (pool.site.slug, pool.site.name, model.name)
            for pool, model, _ in installed_by_pool()
            if model and pool.pk in visible
        }
        self.offer("gpu_model", sorted({(model, model) for _, _, model in places}))
        self.offer("site", [("", "Any site"), *sorted({(slug, name) for slug, name, _ in places})])
        projects = Project.objects.for_user(user, Action.ORDER).filter(is_active=True)
        self.offer("project", [(path, path) for path in projects.paths()])

    def offer(self, name: str, choices: list[tuple[str, str]]) -> None:
        if isinstance(field := self.fields.get(name), forms.ChoiceField):
            field.choices = choices


class SearchForm(PlaceForm):
    project = forms.ChoiceField()
    hours = forms.FloatField(min_value=0.1, max_value=1_000_000, initial=8)
    after = time_field("Not before", required=False)

    def request(self) -> ReservationRequest:
        data = dict(self.cleaned_data)
        start, length = data.pop("after") or timezone.now(), timedelta(minutes=round(data.pop("hours") * 60))
        start = in_utc(start, "after")
        return ReservationRequest(**data, starts_at=start, ends_at=start + length)


class WindowForm(PlaceForm):
    starts_at = time_field("From")
    ends_at = time_field("Until")
    name = forms.CharField(max_length=100, required=False, help_text="Only your project sees it.")


class BookingForm(WindowForm):
    project = forms.ChoiceField()
    commitment = forms.ChoiceField(label="Draw on a commitment", required=False)
    repeat = forms.ChoiceField(choices=[("", "Once"), *Repeat.choices], required=False)
    occurrences = forms.IntegerField(min_value=2, max_value=MAX_OCCURRENCES, required=False)

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(user, *args, **kwargs)
        rows = Commitment.objects.for_user(user).binding().select_related("site", "gpu_model")
        choices = [(row.slug, f"{row.slug}: {row.gpus} {row.gpu_model} at {row.site.name}") for row in rows]
        self.offer("commitment", [("", "No"), *choices])
        self.has_commitments = bool(choices)

    def request(self) -> ReservationRequest:
        data = dict(self.cleaned_data)
        occurrences, now = data.pop("occurrences") or 1, timezone.now()
        if now - FILLING_IN < data["starts_at"] < now < data["ends_at"] and not data["repeat"]:
            data["starts_at"] = now
        return ReservationRequest(
            **data,
            occurrences=occurrences if data["repeat"] else 1,
            time_zone=timezone.get_current_timezone_name(),
        )


class ChangeForm(WindowForm):
    def __init__(self, user: User, reservation: Reservation, data: Any = None) -> None:
        initial = {
            "name": reservation.name,
            "site": reservation.site.slug,
            "gpu_model": reservation.gpu_model.name,
            "gpus": reservation.gpus,
            # The control has no seconds, and a time that was left alone must not count as changed.
            "starts_at": reservation.starts_at.replace(second=0),
            "ends_at": reservation.ends_at.replace(second=0),
        }
        super().__init__(user, data, initial=initial)

    def changes(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data}
