"""Models of the ledger's running sums, so that no limit or page has to add up its history."""

from django.db import models

from accounts.models import Organisation, Project, TenantQuerySet
from billing.models.ledger import Item


class MonthTotal(models.Model):
    """An item's lines on one month's statement. A trigger adds each line as it is posted."""

    TENANT_PATHS = ("item__organisation", "item__project")

    item = models.ForeignKey(Item, models.PROTECT, related_name="+", db_index=False)
    period = models.IntegerField(db_index=True)
    is_late = models.BooleanField()
    lines = models.BigIntegerField()
    quantity = models.BigIntegerField()
    amount = models.BigIntegerField()

    objects = TenantQuerySet["MonthTotal"].as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "period", "is_late"], name="one_month_total")]

    def __str__(self) -> str:
        return f"Total of item {self.item_id} in {self.period}"


class TermTotal(models.Model):
    """What an owner was charged for a budget's term, up to some line. Without it, the term's lines are read."""

    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="+")
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    start_s = models.BigIntegerField()
    end_s = models.BigIntegerField()
    through = models.BigIntegerField(help_text="The id of the last line that was looked at.")
    totals = models.JSONField(help_text="A list of charge, meter, quantity and amount.")

    def __str__(self) -> str:
        return f"Total from {self.start_s} to {self.end_s}"
