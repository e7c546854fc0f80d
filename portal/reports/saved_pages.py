"""Pages that list, save, change and delete a person's reports."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from accounts.models import Action
from portal.finance.access import owner_names
from portal.reports.asking import question_asked
from portal.web.forms import refusals_on
from portal.web.guards import PageRequest
from scheduling.models import SavedReport
from scheduling.reports.figures import MEASURES
from scheduling.reports.mailing import can_mail
from scheduling.reports.periods import NAMED
from scheduling.reports.saved import page_address, report_delete, report_save, reports_of


class LinesField(forms.CharField):
    widget = forms.Textarea({"rows": 2})

    def prepare_value(self, value: object) -> object:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: object) -> list[str]:
        return [line for line in super().clean(value).splitlines() if line.strip()]


class ReportForm(forms.ModelForm[SavedReport]):
    period = forms.ChoiceField()
    owner = forms.ChoiceField(label="For", required=False)
    where = LinesField(
        label="Only", required=False, help_text="One a line, such as user=ann or tag:grant=g-17."
    )
    sort = forms.ChoiceField(
        label="Largest first", choices=[(name, each.title) for name, each in MEASURES.items()]
    )

    class Meta:
        model = SavedReport
        fields = ["slug", "period", "owner", "by", "where", "sort", "mail"]
        help_texts = {
            "by": "Such as user, or project,tag:grant.",
            "mail": "To your own address, at 06:00 in the billing zone, with the whole table as CSV.",
        }

    def offer(self, name: str, choices: dict[str, str]) -> None:
        """With the value that it has, so that saving changes nothing unasked."""
        field, value = self.fields[name], getattr(self.instance, name)
        assert isinstance(field, forms.ChoiceField)
        field.choices = list((choices | {value: choices.get(value, value)}).items())


@login_required
def reports(request: PageRequest) -> HttpResponse:
    rows = [(report, page_address(report)) for report in reports_of(request.user)]
    is_unmailed = not can_mail(request.user) and any(each.mail != each.Mail.NEVER for each, _ in rows)
    return render(request, "reports/saved.html", {"rows": rows, "is_unmailed": is_unmailed})


def _as_asked(request: PageRequest) -> SavedReport:
    question, period = question_asked(request.GET), request.GET.get("period", "")
    return SavedReport(
        user=request.user,
        period=period if period in NAMED else question.period.label if period else "last-week",
        by=",".join(question.by),
        owner=question.owner,
        where=question.conditions,
        sort=question.sort,
    )


@login_required
def edit(request: PageRequest, pk: int | None = None) -> HttpResponse:
    user = request.user
    report = _as_asked(request) if pk is None else get_object_or_404(reports_of(user), pk=pk)
    form = ReportForm(request.POST or None, instance=report)
    form.offer("period", {name: name.replace("-", " ").capitalize() for name in NAMED})
    form.offer(
        "owner", {"": "All that you may see"} | {name: name for name in owner_names(user, Action.VIEW)}
    )
    if form.is_valid():
        with refusals_on(form):
            report_save(actor=user, report=report)
            messages.success(request, f"The report {report.slug} is saved.")
            return redirect("reports")
    context = {
        "form": form,
        "heading": "Change a saved report" if pk else "Save a report",
        "about": "It is yours alone, and shows what you may see when it is opened or sent.",
        "button": "Save report",
        "back": reverse("reports"),
    }
    return render(request, "finance/form.html", context)


@require_POST
@login_required
def delete(request: PageRequest, pk: int) -> HttpResponse:
    report = get_object_or_404(reports_of(request.user), pk=pk)
    report_delete(actor=request.user, report=report)
    messages.success(request, f"The report {report.slug} is deleted.")
    return redirect("reports")
