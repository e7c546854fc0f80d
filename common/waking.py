"""Wakes a worker. The database holds the work, so a message that is lost only delays it until the next beat."""

import logging
import threading
import time

from celery import current_app
from django.db import transaction

logger = logging.getLogger(__name__)
_sent_by_thread = threading.local()


def wake(task: str, *arguments: object) -> None:
    asked_at, sent = time.monotonic(), vars(_sent_by_thread)

    def send() -> None:
        # A transaction that ends many runs still needs to wake each worker only once.
        last_arguments, last_at = sent.get(task, (None, 0))
        if last_arguments == arguments and last_at > asked_at:
            return
        sent[task] = (arguments, time.monotonic())
        wake_now(task, *arguments)

    transaction.on_commit(send)


def wake_now(task: str, *arguments: object) -> None:
    """For a thread that has nothing to do with the database."""
    try:
        current_app.send_task(task, args=arguments, headers={"sent_at": time.time()}, ignore_result=True)
    except Exception as error:  # each broker raises its own kinds
        logger.warning("The broker did not take %s: %s", task, error)
