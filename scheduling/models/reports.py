"""Models of the daily sums that reports read, and of saved reports."""

from django.db import models
from django.db.models import Q

from accounts.models import Organisation, Project, TenantQuerySet, User
from accounts.models.base import Singleton, names_field, slug_field
from accounts.models.tree import ancestry_field
from scheduling.models.placements import Placement

# What a row is about, and what it adds up.
SUBJECT = (
    *("day", "organisation_id", "project_id", "ancestry", "user", "cost_centre"),
    *("service", "site", "gpu_model", "plan", "tags"),
)
CHARGE_SUMS = ("amount", "steady", "billed", "unused", "unused_cost")
RUN_SUMS = (
    *("allocated", "measured", "busy", "idle_worth", "energy_j"),
    *("failures", "preemptions", "completed", "job_cost", "unfinished_cost"),
)
SUMS = (*CHARGE_SUMS, *RUN_SUMS)


class Sums(models.Model):
    """One day in the billing zone. GPU time is in thousandths of a GPU times seconds, as in the ledger.

    The rows are kept for good, so a report outlives the telemetry and the events that it was summed from.
    """

    TENANT_PATHS = ("organisation", "project")

    day = models.DateField()
    organisation = models.ForeignKey(Organisation, models.CASCADE, related_name="+", db_index=False)
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+", db_index=False)
    ancestry = ancestry_field("The projects that were above its project that day.")
    user = models.CharField(max_length=150)
    cost_centre = models.CharField(max_length=100)
    service = models.CharField(max_length=63)
    site = models.CharField(max_length=63)
    gpu_model = models.CharField(max_length=100)
    plan = models.CharField(max_length=63)
    tags = models.TextField(help_text="A line of name=value for each, with a line break at both ends.")

    amount = models.BigIntegerField(help_text="What is billed, with the rounding of statements.")
    steady = models.BigIntegerField(help_text="The part of it that a forecast continues.")
    billed = models.BigIntegerField(help_text="The GPU time on statements.")
    unused = models.BigIntegerField(
        help_text="The part of it that was reserved or committed, and ran nothing."
    )
    unused_cost = models.BigIntegerField()
    allocated = models.BigIntegerField(help_text="The GPU time that runs held.")
    measured = models.BigIntegerField(help_text="The part of it for which compute is known.")
    busy = models.BigIntegerField()
    idle_worth = models.BigIntegerField()
    energy_j = models.BigIntegerField()
    failures = models.IntegerField()
    preemptions = models.IntegerField()
    completed = models.IntegerField(help_text="Jobs that succeeded.")
    job_cost = models.BigIntegerField(help_text="The whole cost of the runs of jobs that ended that day.")
    unfinished_cost = models.BigIntegerField(help_text="The part of it for runs that did not succeed.")
    waits = models.TextField(null=True, help_text="Each run's in seconds, with commas between them.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"Sums of {self.day}"


class OrderDay(Sums):
    """Either charges of one order on one row of a statement, or what one run did. Drill-downs read these."""

    key = models.CharField(max_length=40, unique=True)
    order_id = models.BigIntegerField(null=True)
    placement_id = models.BigIntegerField(null=True, db_index=True)
    reservation_id = models.BigIntegerField(null=True)
    statement_row = models.BigIntegerField(null=True, help_text="A digest. Empty for what a run did.")
    rounding = models.BigIntegerField(help_text="Of that row, if this was its first charge.")
    effective = models.BigIntegerField(help_text="The amount, with a bundle's price moved onto its hours.")
    ends_job = models.BooleanField()

    objects = TenantQuerySet["OrderDay"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["day", "project"], name="order_days"),
            models.Index(
                fields=["statement_row"], condition=Q(statement_row__isnull=False), name="days_of_row"
            ),
            models.Index(
                fields=["reservation_id"],
                condition=Q(reservation_id__isnull=False),
                name="days_of_reservation",
            ),
        ]


class TenantDay(Sums):
    """The `OrderDay` rows of one subject, added up."""

    objects = TenantQuerySet["TenantDay"].as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["day", "project"], name="tenant_days"),
            models.Index(fields=["organisation", "day"], name="days_of_organisation"),
        ]


class StatementRowSum(models.Model):
    """The charges of one row of a statement so far, so that rounding it again does not read them all."""

    statement_row = models.BigIntegerField(primary_key=True)
    exact = models.BigIntegerField(help_text="Without the rounding.")
    first_key = models.CharField(max_length=40, help_text="Of the `OrderDay` that carries the rounding.")

    def __str__(self) -> str:
        return f"Sum of row {self.statement_row}"


class SumsMark(Singleton):
    line = models.BigIntegerField(default=0, help_text="The sums hold ledger lines up to this one.")
    run = models.BigIntegerField(default=0, help_text="And placements up to this one.")


class OpenRun(models.Model):
    """A run whose sums may still change."""

    placement = models.OneToOneField(Placement, models.CASCADE, primary_key=True, related_name="+")
    summed_s = models.BigIntegerField()
    wait_s = models.BigIntegerField()
    had_started = models.BooleanField()
    was_released = models.BooleanField()

    def __str__(self) -> str:
        return f"Open run {self.placement_id}"


class SavedReport(models.Model):
    """A person's own. It holds a question and no figures, so it never shows more than they may see now."""

    class Mail(models.TextChoices):
        NEVER = "never"
        WEEKLY = "weekly", "Weekly, on Mondays"
        MONTHLY = "monthly", "Monthly, on the first"

    user = models.ForeignKey(User, models.CASCADE, related_name="reports")
    slug = slug_field(verbose_name="name", help_text="Such as idle-gpus.")
    by = models.CharField(max_length=300, default="project", help_text="Groupings, with commas between them.")
    period = models.CharField(
        max_length=30,
        default="this-month",
        help_text="Such as last-week, this-year, 2027-03 or 2027-03-01..2027-03-15.",
    )
    owner = models.CharField(
        max_length=127,
        blank=True,
        help_text="An organisation or project. Empty is all that its user may see.",
    )
    where = names_field("Conditions, such as user=ann or tag:grant=g-17.")
    sort = models.CharField(
        max_length=20, default="cost", help_text="The figure that orders it, such as idle."
    )
    mail = models.CharField(max_length=10, choices=Mail, default=Mail.NEVER)
    mailed_on = models.DateField(null=True, editable=False, help_text="The last date that it is not due for.")
    retry_at = models.DateTimeField(null=True, editable=False, help_text="Set while it is being sent.")

    class Meta:
        ordering = ["slug", "id"]
        constraints = [
            models.UniqueConstraint(
                fields=["user", "slug"],
                name="report_name_once",
                violation_error_message="There is a saved report of that name.",
            )
        ]

    def __str__(self) -> str:
        return f"{self.slug} of {self.user}"
