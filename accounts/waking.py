"""Wakes a worker. The database holds the work, so a message that is lost only delays it until the next beat."""

import logging
import time

from celery import current_app
from django.db import transaction

logger = logging.getLogger(__name__)


def wake(task: str, *arguments: object) -> None:
    def send() -> None:
        try:
            current_app.send_task(task, args=arguments, headers={"sent_at": time.time()}, ignore_result=True)
        except Exception as error:  # each broker raises its own kinds
            logger.warning("The broker did not take %s: %s", task, error)

    transaction.on_commit(send)
