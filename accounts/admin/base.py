"""What Berth's admin pages share: auditing, refusals shown on the form, and actions that ask first."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import models, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.text import capfirst

from accounts.audit import audit_record, audit_state, delete_audited
from accounts.models import User
from accounts.models.base import validate_names
from accounts.relations import relation_set
from accounts.staleness import reread
from common.errors import Refusal
from common.locking import CAPACITY, lock
from common.previews import Preview, previewed
from common.related import related_load
from common.text import storable
from common.times import validate_year
from common.waking import wake

MAX_PROTECTED_LISTED = 100
NOTHING = admin.site.empty_value_display = "—"


def operator(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def badge(label: str, tone: str = "grey") -> str:
    return format_html('<span class="tone tone-{}">{}</span>', tone, label)


def listed(values: Iterable[object]) -> str | None:
    return ", ".join(map(str, values)) or None


class NamesField(forms.CharField):
    """A list of names, typed with commas between them."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        names = (name.strip() for name in str(super().to_python(value)).split(","))
        return list(dict.fromkeys(filter(None, names)))


def _shown(rows: Sequence[models.Model], preview: Preview | None) -> str:
    return hashlib.sha256(
        repr([sorted(row.pk for row in rows), preview and preview.digest]).encode()
    ).hexdigest()


def is_confirmed(request: HttpRequest, rows: Sequence[models.Model], preview: Preview | None) -> bool:
    """Only for the rows and effects that the question showed: "select all" may have come to mean others."""
    shown = _shown(rows, preview)
    return "confirmed" in request.POST and request.POST.get("shown", shown) == shown


def row_action(
    description: str,
    done: str,
    effect: str = "",
    *,
    title: str = "",
    asks_why: bool = False,
    previews: bool = False,
    arranged: Callable[[Any], Iterable[Any]] = list,
) -> Callable[[Callable[..., object]], Any]:
    """Makes an action of a method that takes the operator and one row. One with an `effect` asks first.

    With `previews` it is tried out for that, so it must change nothing but the database.
    """

    def decorate(act: Callable[..., object]) -> Any:
        @admin.action(description=description)
        def action(pages: BerthAdmin, request: HttpRequest, selected: Any) -> HttpResponse | None:
            rows, count = list(arranged(selected)), 0
            why = {"note": storable(request.POST.get("note", ""))} if asks_why else {}
            if effect:
                with previewed() as preview:
                    for row in rows if previews else ():
                        with suppress(Refusal):
                            act(pages, operator(request), row, **dict.fromkeys(why, ""))
                if not is_confirmed(request, rows, preview):
                    shown = {"asks_why": asks_why, "preview": preview}
                    return pages.confirmation(request, rows, title or description, effect, **shown)
            for row in rows:
                try:
                    act(pages, operator(request), row, **why)
                    count += 1
                except Refusal as refusal:  # one row's refusal does not hold up the others
                    pages.message_user(request, f"{row}: {refusal.message}", messages.ERROR)
            if count:
                pages.message_user(request, f"{pages.counted(count)} {done}.", messages.SUCCESS)
            return None

        return action

    return decorate


class BerthAdmin(admin.ModelAdmin[Any]):
    list_per_page = 25
    show_full_result_count = False
    barred: tuple[str, ...] = ()  # of add, change and delete

    def has_add_permission(self, request: HttpRequest) -> bool:
        return "add" not in self.barred and super().has_add_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "change" not in self.barred and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return "delete" not in self.barred and super().has_delete_permission(request, obj)

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        row = super().get_object(request, object_id, from_field)
        if row and request.method == "GET":
            related_load([row], *(field.name for field in self.opts.concrete_fields if field.many_to_one))
        return row

    def confirmation(
        self, request: HttpRequest, rows: Sequence[models.Model], title: str, effect: str, **context: Any
    ) -> HttpResponse:
        """The page that an action returns until the request has `confirmed`."""
        shown = {"title": title, "effect": effect, "rows": rows, "opts": self.opts, **context}
        if rows:
            reread()
        shown["digest"] = _shown(rows, context.get("preview"))
        return TemplateResponse(request, "admin/confirm.html", self.admin_site.each_context(request) | shown)

    def response_post_save_add(self, request: HttpRequest, obj: Any) -> Any:
        """A step of the first-run guide leads back to it."""
        return redirect("setup") if "setup" in request.GET else super().response_post_save_add(request, obj)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        try:
            return super().changelist_view(request, extra_context)
        except OverflowError:  # Django passes a filter in the address to the database unchecked
            if request.method != "GET" or not request.GET:
                raise
            raise Refusal("invalid", "A time or number in this address is out of range.") from None

    def counted(self, count: int) -> str:
        return f"{count:,} {self.opts.verbose_name if count == 1 else self.opts.verbose_name_plural}"

    def offers(self, action: str, row: Any) -> bool:
        """Whether the row's own page has a button for this action."""
        return True

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        actions = self.get_action_choices(request, default_choices=[])
        row = context.get("original")
        context["row_actions"] = [
            (name, label)
            for name, label in actions
            if row and name != "delete_selected" and self.offers(name, row)
        ]
        return super().render_change_form(request, context, *args, **kwargs)


class ReadOnlyAdmin(BerthAdmin):
    barred = ("add", "change", "delete")


class AuditedAdmin(BerthAdmin):
    """A subclass that has a service function calls it in `save_model`. A refusal undoes all, and shows on the form.

    A change that costs money or reaches others is undone too, and shown, until it is confirmed.
    """

    fixed_fields: tuple[str, ...] = ()  # those that cannot change once the row exists

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*self.readonly_fields, *(self.fixed_fields if obj else ())]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if isinstance(db_field, models.JSONField):
            if validate_names in db_field.validators:
                label = str(db_field.verbose_name)
                hint = f"{db_field.help_text} Put commas between them."
                widget = forms.TextInput({"class": "vTextField"})
                return NamesField(
                    required=False, label=label[0].upper() + label[1:], help_text=hint, widget=widget
                )
            kwargs.setdefault("widget", forms.Textarea({"rows": 2}))
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method != "POST":
            return super().changeform_view(request, *args, **kwargs)
        try:
            with previewed(request.POST.get("confirmed", "")) as preview:
                lock(CAPACITY)  # before the row is read, so that nothing newer is written over
                wake("scheduling.tasks.cycle")
                response = super().changeform_view(request, *args, **kwargs)
        except Refusal as refusal:
            request.META["berth.refusal"] = refusal
            return super().changeform_view(request, *args, **kwargs)
        return response if preview.is_made else self._form_confirmation(request, preview)

    def _form_confirmation(self, request: HttpRequest, preview: Preview) -> HttpResponse:
        list(messages.get_messages(request))  # drops Django's word that the row was saved
        answers = [
            (name, value)
            for name, values in request.POST.lists()
            for value in values
            if name not in ("csrfmiddlewaretoken", "confirmed")
        ]
        title = f"Save the {self.opts.verbose_name}"
        return self.confirmation(request, [], title, "", preview=preview, answers=answers, messages=[])

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change=change, **kwargs)

        class Form(form):
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs)
                for field in self.fields.values():
                    if isinstance(field, forms.DateTimeField | forms.SplitDateTimeField):
                        field.validators.append(validate_year)
                        field.help_text = (
                            f"In {timezone.get_current_timezone_name()}. {field.help_text}".strip()
                        )

            def _post_clean(self) -> None:
                # Django cleans an emptied JSON field to None, which these columns do not take.
                for field in self.instance._meta.concrete_fields:
                    if isinstance(field, models.JSONField) and self.cleaned_data.get(field.name, ()) is None:
                        self.cleaned_data[field.name] = field.get_default()
                super()._post_clean()
                if refusal := request.META.get("berth.refusal"):
                    self.add_error(refusal.field if refusal.field in self.fields else None, refusal.message)

        return Form

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        before = audit_state(type(obj)._default_manager.get(pk=obj.pk)) if change else None
        obj.save()
        if before != audit_state(obj):
            audit_record(
                actor=operator(request), action="update" if change else "create", target=obj, before=before
            )

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        for name, field in form.fields.items():
            if isinstance(field, forms.ModelMultipleChoiceField):
                relation_set(
                    actor=operator(request), row=form.instance, name=name, related=form.cleaned_data[name]
                )

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django loads and lists every row that prevents a deletion, which for a service may be millions."""
        counts: Counter[str] = Counter()
        for link in self.opts.get_fields(include_hidden=True):
            if isinstance(link, models.ManyToOneRel) and link.on_delete is models.PROTECT:
                rows = link.field.model._base_manager.filter(**{f"{link.field.name}__in": objs})
                counts[str(link.field.model._meta.verbose_name_plural)] += rows.count()
        if counts.total() <= MAX_PROTECTED_LISTED:
            return super().get_deleted_objects(objs, request)
        return [], {}, set(), [f"{capfirst(name)}: {count:,}" for name, count in counts.items() if count]

    @transaction.atomic
    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        lock(CAPACITY)
        delete_audited(obj, operator(request))
        wake("scheduling.tasks.cycle")

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        for row in queryset:
            self.delete_model(request, row)


class SingletonAdmin(AuditedAdmin):
    """Settings have one row, so their list leads straight to it."""

    barred = ("add", "delete")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", 1)

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        return self.model._default_manager.get_or_create(pk=1)[0]
