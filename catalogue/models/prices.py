"""The model of a price, and the measures that are priced."""

from datetime import datetime
from typing import Self

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from accounts.models import Organisation, User
from accounts.models.base import slug_field
from catalogue.models.places import GpuModel, Site
from catalogue.models.services import Plan
from catalogue.money import MILLION, money_text

RATE_LIMITS = [
    MinValueValidator(0, "A rate cannot be negative."),
    MaxValueValidator(MILLION * MILLION, "A rate is at most 1,000,000."),
]


class Measure(models.TextChoices):
    """What a meter measures. The label says what its price is for."""

    GPU = "gpu", "GPU-hour"
    MIG = "mig", "MIG slice-hour"
    SHARE = "share", "GPU-hour in shares"
    CPU = "cpu", "CPU-hour"
    MEMORY = "memory", "GiB-hour of memory"
    STORAGE = "storage", "GiB-month of storage"
    NETWORK = "network", "Network-hour"
    EGRESS = "egress", "GB of egress"


GPU_MEASURES = (Measure.GPU, Measure.MIG, Measure.SHARE)
SCOPE = ("meter", "gpu_model_id", "mig_profile", "plan", "site_id", "organisation_id", "burst_pool")


class PriceQuerySet(models.QuerySet["Price"]):
    def for_user(self, user: User) -> Self:
        return self.filter(Q(organisation=None) | Q(organisation__in=Organisation.objects.for_user(user)))

    def in_force(self, at: datetime) -> list["Price"]:
        latest = {price.scope: price for price in self.filter(valid_from__lte=at).order_by("valid_from")}
        return [price for price in latest.values() if not price.is_ending]


class Price(models.Model):
    """Holds from `valid_from` until the next price with the same scope.

    One with no meter is an organisation's discount on the list prices of its model, plan and site, or of all.
    """

    meter = models.CharField(
        "for each",
        max_length=10,
        choices=Measure,
        default=Measure.GPU,
        blank=True,
        help_text="Empty for a discount.",
    )
    gpu_model = models.ForeignKey(
        GpuModel, models.PROTECT, null=True, blank=True, related_name="prices", verbose_name="GPU model"
    )
    mig_profile = models.CharField("MIG profile", max_length=30, blank=True)
    plan = models.CharField(
        max_length=20,
        choices=Plan,
        blank=True,
        help_text="Committed is the rate offered for new commitments. Empty is all plans, except for GPUs.",
    )
    site = models.ForeignKey(
        Site, models.PROTECT, null=True, blank=True, related_name="prices", help_text="Empty is all sites."
    )
    organisation = models.ForeignKey(
        Organisation,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="prices",
        help_text="Set for a negotiated rate. Empty is the list price.",
    )
    burst_pool = slug_field(blank=True, help_text="The rented pool that this price is for.")
    rate = models.BigIntegerField(
        null=True, blank=True, validators=RATE_LIMITS, help_text="Empty ends a negotiated rate."
    )
    discount = models.DecimalField(
        max_digits=5,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(100)],
        help_text="The percentage that an organisation gets off the list price, in place of a rate.",
    )
    valid_from = models.DateTimeField()
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects = PriceQuerySet.as_manager()

    class Meta:
        ordering = ["meter", "gpu_model__name", "plan", "valid_from"]
        constraints = [
            models.UniqueConstraint(
                "meter",
                Coalesce("gpu_model", 0),
                "mig_profile",
                "plan",
                Coalesce("site", 0),
                Coalesce("organisation", 0),
                "burst_pool",
                "valid_from",
                name="one_price_at_a_time",
                violation_error_message="Another price for the same thing starts at that time.",
            ),
        ]

    def __str__(self) -> str:
        scope = [self.gpu_model, self.mig_profile, self.plan, self.site, self.organisation, self.burst_pool]
        if self.is_discount:
            terms = "no discount" if self.discount is None else f"{self.discount.normalize():f}% off"
        else:
            terms = (
                f"{'no price' if self.rate is None else money_text(self.rate)} a {self.get_meter_display()}"
            )
        return " ".join([*map(str, filter(None, scope)), terms])

    def clean(self) -> None:
        if self.is_discount:
            self._clean_discount()
            return
        if self.discount is not None:
            raise ValidationError({"meter": "A discount holds for every meter. Name none."})
        of_gpus = self.meter in GPU_MEASURES
        if of_gpus != bool(self.gpu_model_id):
            raise ValidationError({"gpu_model": "Prices of GPUs name a model, and other prices do not."})
        if of_gpus and not self.plan:
            raise ValidationError({"plan": "A price of GPUs needs a plan."})
        if (self.meter == Measure.MIG) != bool(self.mig_profile):
            raise ValidationError(
                {"mig_profile": "Prices of slices name a profile, and other prices do not."}
            )
        if self.rate is None and not self.organisation_id:
            raise ValidationError({"rate": "A list price needs a rate. Only a negotiated one can end."})

    def _clean_discount(self) -> None:
        if not self.organisation_id:
            raise ValidationError({"organisation": "A discount is for one organisation. Name it."})
        if self.rate is not None:
            raise ValidationError({"rate": "Give a meter and a rate, or else a discount."})
        for name in ("mig_profile", "burst_pool"):
            if getattr(self, name):
                raise ValidationError({name: "A discount is narrowed only by GPU model, plan and site."})

    @property
    def is_discount(self) -> bool:
        return not self.meter

    @property
    def is_ending(self) -> bool:
        """It ends a negotiated rate or a discount."""
        return self.rate is None and self.discount is None

    @property
    def scope(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in SCOPE)
