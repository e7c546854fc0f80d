"""The portal's Django app, which loads Celery, tunes database connections and sets up withholding."""

from importlib import import_module

from django.apps import AppConfig
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created


def _tune(connection: BaseDatabaseWrapper, **_: object) -> None:
    if connection.vendor == "postgresql":
        from portal.runtime.timestamps import TimeLoader  # so that SQLite's processes load no driver

        # Compiling one of Berth's queries takes PostgreSQL longer than running it.
        connection.connection.execute("SET jit = off")
        connection.connection.adapters.register_loader("timestamptz", TimeLoader)


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        import_module("portal.celery")
        import_module("accounts.withholding").withholding_install()
        connection_created.connect(_tune)
