"""The portal's Django app, which loads Celery, tunes database connections and sets up withholding."""

from importlib import import_module

from django.apps import AppConfig
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created


def _without_jit(connection: BaseDatabaseWrapper, **_: object) -> None:
    """Compiling one of Berth's queries takes PostgreSQL longer than running it."""
    if connection.vendor == "postgresql":
        connection.connection.execute("SET jit = off")


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        import_module("portal.celery")
        import_module("accounts.withholding").withholding_install()
        connection_created.connect(_without_jit)
