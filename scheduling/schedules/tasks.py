"""Celery tasks for schedules."""

from celery import shared_task

from scheduling.schedules.running import schedules_review, schedules_run


@shared_task
def run() -> None:
    schedules_run()


@shared_task
def review() -> None:
    schedules_review()
