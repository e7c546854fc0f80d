from django.apps import AppConfig
from django.db.models.signals import post_migrate

from billing.guards import guards_install


class BillingConfig(AppConfig):
    name = "billing"

    def ready(self) -> None:
        post_migrate.connect(guards_install, sender=self)
