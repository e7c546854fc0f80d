"""Read-only admin pages for the ledger and statements."""

from django.contrib import admin
from django.utils.html import format_html

from accounts.admin.base import ReadOnlyAdmin
from billing.models import LedgerLine, Statement
from catalogue.money import money_text

LINE = ("id", "billed_in", "item", "starts_at", "seconds", "billed", "order_id", "is_late")


@admin.register(LedgerLine)
class LedgerLineAdmin(ReadOnlyAdmin):
    list_display = LINE
    list_filter = ["item__charge", "is_late", "is_reversal"]
    list_select_related = ["item"]
    search_fields = ["=order_id", "=item__project_path", "=item__organisation_slug"]
    search_help_text = "An order's number, an organisation, or a project as research/vision."
    fields = [*LINE, "placement_id", "reservation_id", "user", "is_reversal", "cause", "note", "tags", "key"]
    ordering = ["-id"]

    @admin.display(description="Month", ordering="period")
    def billed_in(self, line: LedgerLine) -> str:
        return line.month.label

    @admin.display(description="Amount")
    def billed(self, line: LedgerLine) -> str:
        return money_text(line.amount)


@admin.register(Statement)
class StatementAdmin(ReadOnlyAdmin):
    list_display = fields = ("number", "organisation", "amount", "showback", "page")
    list_filter = ["closing", "showback"]
    list_select_related = ["organisation"]
    search_fields = ["number", "organisation__slug"]

    @admin.display(description="Total", ordering="total")
    def amount(self, statement: Statement) -> str:
        return money_text(statement.total)

    def page(self, statement: Statement) -> str:
        return format_html('<a href="{}">Read and print</a>', statement.get_absolute_url())
