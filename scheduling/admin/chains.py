"""Admin pages for chains and schedules, which members make in the portal."""

from typing import Any

from django.contrib import admin

from accounts.admin.base import ReadOnlyAdmin, row_action
from accounts.models import User
from scheduling.chains.ending import chain_cancel
from scheduling.models import Chain, Schedule
from scheduling.schedules.managing import schedule_pause


@admin.register(Chain)
class ChainAdmin(ReadOnlyAdmin):
    list_display: Any = ["__str__", "state", "project", "created_by", "created_at", "ended_at"]
    fields = ["name", "state", "attempt", "project", "created_by", "created_at", "ended_at"]
    list_filter = ["state"]
    list_select_related = ["project__organisation", "created_by"]
    search_fields = ["=id", "name", "created_by__username", "project__slug"]
    actions = ["cancel"]

    def offers(self, action: str, chain: Chain) -> bool:
        return chain.is_live

    @row_action("Cancel", "cancelled", "Every step that has not ended is cancelled.")
    def cancel(self, actor: User, chain: Chain) -> None:
        chain_cancel(actor=actor, chain=chain)


@admin.register(Schedule)
class ScheduleAdmin(ReadOnlyAdmin):
    list_display: Any = ["name", "project", "owner", "cron", "time_zone", "next_at"]
    fields = [*list_display, "template", "overlap", "catch_up"]
    list_select_related = ["project__organisation", "owner"]
    search_fields = ["name", "owner__username", "project__slug"]
    actions = ["pause"]

    def offers(self, action: str, schedule: Schedule) -> bool:
        return not schedule.paused

    @row_action("Pause", "paused", "It orders nothing more until a member resumes it.")
    def pause(self, actor: User, schedule: Schedule) -> None:
        schedule_pause(user=actor, schedule=schedule)
