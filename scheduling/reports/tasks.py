"""Celery tasks that keep the daily sums current and mail saved reports."""

from celery import shared_task

from scheduling.reports.mailing import reports_mail
from scheduling.reports.summing import sums_catch_up


@shared_task
def sum_up() -> None:
    sums_catch_up(for_s=50)


@shared_task
def mail() -> None:
    reports_mail()
