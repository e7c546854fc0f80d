"""Two portals in one test database: its rows are set aside and put back, without the migrations of a whole restore."""

from django.apps import apps
from django.db import connection, transaction
from django.utils import timezone

from accounts.models import Standby
from common.sequences import last_id_read, last_id_write
from common.triggers import triggers_dropped
from portal.runtime.backups import tables
from scheduling.backends.kubernetes.cluster import disconnect
from scheduling.standby import standby_enter


class Copy:
    @transaction.atomic  # or a log's reader could write between one table and the next
    def __init__(self):
        self.taken_at = timezone.now()
        self._tables = {
            model: ([line for lines in tables.rows_read(model) for line in lines], last_id_read(model))
            for model in apps.get_models(include_auto_created=True)
            if model._meta.managed and not model._meta.proxy
        }

    def put_back(self):
        """As a copy of the database's files would."""
        disconnect()
        with transaction.atomic():
            connection.check_constraints()
            with triggers_dropped(connection):
                for model, (lines, last_id) in self._tables.items():
                    tables.rows_write(model, tables.columns_of(model), lines)
                    last_id_write(model, last_id)
                connection.check_constraints()

    def restore(self):
        self.put_back()
        standby_enter(cause=Standby.RESTORED, known_until=self.taken_at)
