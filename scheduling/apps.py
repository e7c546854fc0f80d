from django.apps import AppConfig
from django.db.models.signals import post_migrate

from scheduling.guards import install_guards
from scheduling.reservations.guards import install_hold_guards


class SchedulingConfig(AppConfig):
    name = "scheduling"

    def ready(self) -> None:
        post_migrate.connect(install_guards, sender=self)
        post_migrate.connect(install_hold_guards, sender=self)
