"""Celery tasks that meter usage into the ledger, total budgets' terms and send alerts."""

from celery import shared_task
from django.utils import timezone

from billing.accrual import metering_catch_up
from billing.alerts import alerts_send
from billing.health import watched_run
from billing.models import TaskStatus
from billing.terms import term_totals_store


@shared_task
def meter() -> None:
    def work() -> list[str]:
        now = timezone.now()
        # Whole hours keep the ledger small: one line an hour for each thing that runs.
        problems = metering_catch_up(now.replace(minute=0, second=0, microsecond=0))
        term_totals_store()
        alerts_send(now)
        return problems

    watched_run(TaskStatus.Name.METERING, work)


@shared_task
def terms_total() -> None:
    term_totals_store()
