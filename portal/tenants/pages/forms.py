"""Forms for projects, invitations, service accounts and quota requests."""

from datetime import date, datetime, time, timedelta
from typing import Any, cast

from django import forms
from django.utils import timezone

from accounts.models import Project, Role, Tenant
from accounts.models.tenants import ARCHIVED_HELP, PARENT_HELP
from accounts.projects import MAX_WEIGHT
from catalogue.models import GpuModel
from common.times import validate_year
from common.units import from_thousandths, to_thousandths
from scheduling.limits.quota_splits import MAX_QUOTA
from scheduling.models.quotas import LIMITS, Quota

ROLE_HELP = "A viewer reads, a member also orders and books, and an admin also manages people."


class TenantForm(forms.Form):
    """Asks where, among the tenants that the user administers."""

    def __init__(self, data: Any, tenants: list[Tenant], **options: Any) -> None:
        super().__init__(data, **options)
        self.tenants = {str(tenant): tenant for tenant in tenants}
        choices = [(name, name if "/" in name else f"All of {name}") for name in self.tenants]
        self.fields["tenant"] = forms.ChoiceField(label="In", choices=choices)

    def clean_tenant(self) -> Tenant:
        return self.tenants[self.cleaned_data["tenant"]]


class InvitationForm(TenantForm):
    email = forms.EmailField(max_length=150)
    role = forms.ChoiceField(choices=Role.choices, initial=Role.MEMBER, help_text=ROLE_HELP)


class ServiceAccountForm(TenantForm):
    name = forms.CharField(
        max_length=63, help_text="Lower-case letters, digits and hyphens, such as nightly-ci."
    )
    role = forms.ChoiceField(choices=Role.choices, initial=Role.MEMBER, help_text=ROLE_HELP)


class LastDayField(forms.DateField):
    """A day on the page; inside, the midnight that ends it in the page's zone."""

    def __init__(self, help_text: str = "Empty is for good.") -> None:
        widget = forms.DateInput({"type": "date"})
        super().__init__(
            label="Last day",
            required=False,
            widget=widget,
            validators=[validate_year],
            help_text=help_text,
        )

    def prepare_value(self, value: Any) -> Any:
        return timezone.localdate(value - timedelta(seconds=1)) if isinstance(value, datetime) else value

    def clean(self, value: Any) -> datetime | None:
        day: date | None = super().clean(value)
        return timezone.make_aware(datetime.combine(day + timedelta(days=1), time())) if day else None


class ProjectForm(forms.Form):
    """Offers as parents the tenants that the user administers."""

    name = forms.CharField(max_length=200, required=False)
    cost_centre = forms.CharField(max_length=100, required=False, help_text="Its costs are filed under this.")
    share_weight = forms.IntegerField(
        min_value=0, max_value=MAX_WEIGHT, initial=1, help_text="In fair share, against its siblings."
    )
    parent = forms.ChoiceField(required=False, help_text=PARENT_HELP)
    ends_at = LastDayField("After it, the project and those below it are archived. Empty is never.")

    def __init__(self, data: Any, tenants: list[Tenant], **options: Any) -> None:
        super().__init__(data, **options)
        self.parents = {one.slug: one for one in tenants if isinstance(one, Project)}
        top = [("", f"None: directly below {one.name}") for one in tenants if not isinstance(one, Project)]
        cast(Any, self.fields["parent"]).choices = [*top, *((slug, slug) for slug in self.parents)]

    def clean_parent(self) -> Project | None:
        return self.parents.get(self.cleaned_data["parent"])

    def clean_ends_at(self) -> datetime | None:
        """An end in the middle of a day stays there, unless the day is changed."""
        shown, stored = self.fields["ends_at"].prepare_value, self.initial.get("ends_at")
        return (
            stored if shown(stored) == shown(self.cleaned_data["ends_at"]) else self.cleaned_data["ends_at"]
        )


class NewProjectForm(ProjectForm):
    slug = forms.CharField(
        label="Short name",
        max_length=63,
        help_text="Lower-case letters, digits and hyphens. It cannot change.",
    )
    field_order = ["slug"]


class ChangeProjectForm(ProjectForm):
    is_active = forms.BooleanField(label="Active", required=False, help_text=ARCHIVED_HELP)


def _limit(label: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, min_value=0, max_value=MAX_QUOTA, required=False)


class SplitForm(forms.Form):
    gpu_model = forms.ModelChoiceField(
        GpuModel.objects.all(),
        label="GPU model",
        required=False,
        empty_label="All models",
        to_field_name="name",
    )
    gpus = forms.DecimalField(
        label="GPUs", min_value=0, max_value=MAX_QUOTA, decimal_places=3, required=False
    )
    cpus = _limit("CPUs without a GPU")
    storage_gib = _limit("GiB of storage")
    networks = _limit("Networks")

    def clean_gpus(self) -> int | None:
        gpus = self.cleaned_data["gpus"]
        return None if gpus is None else to_thousandths(gpus)


class PerUserForm(TenantForm, SplitForm):
    user = forms.CharField(
        label="Exception for",
        max_length=150,
        required=False,
        help_text="A username, or a service account's. Empty is the default for everyone.",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.order_fields(["tenant", "user"])


def limits_shown(quota: Quota) -> dict[str, Any]:
    limits = {name: getattr(quota, name) for name in LIMITS}
    return limits | {"gpu_model": quota.gpu_model, "gpus": quota.gpus and from_thousandths(quota.gpus)}


class AskForm(forms.Form):
    limit = forms.ChoiceField(label="Quota to raise")
    amount = forms.FloatField(label="Raise it to", min_value=0, max_value=MAX_QUOTA)
    until = LastDayField()
    reason = forms.CharField(label="What it is for", max_length=1000, widget=forms.Textarea({"rows": 3}))


class DecisionForm(forms.Form):
    amount = forms.FloatField(label="New quota", min_value=0, max_value=MAX_QUOTA, required=False)
    until = LastDayField()
    note = forms.CharField(max_length=500, required=False, help_text="The person who asked sees it.")
