"""Models of sites and GPU models."""

from collections.abc import Mapping
from dataclasses import replace

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models

from accounts.models.base import names_field, slug_field
from catalogue.hardware import ModelSpec, built_in_models
from catalogue.partitions import Partition, partitions_from, validate_partitions, validate_partitions_beside
from catalogue.vendors import USUAL_VENDOR, validate_vendor, vendor_name, vendors
from catalogue.vendors.interface import Vendor


class Site(models.Model):
    slug = slug_field(unique=True)
    name = models.CharField(max_length=200)
    country = models.CharField(
        max_length=2, validators=[RegexValidator(r"^[A-Z]{2}\Z", "Use a two-letter code, such as DE.")]
    )
    residency = names_field("The residency zones that it is in, beside its country.")

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.slug

    @property
    def zones(self) -> frozenset[str]:
        return frozenset([self.country, *self.residency])


class GpuModel(models.Model):
    name = models.CharField(max_length=100, unique=True)
    vendor = models.CharField(max_length=30, default=USUAL_VENDOR, validators=[validate_vendor])
    memory_mib = models.PositiveIntegerField("memory (MiB)", help_text="0 if it is not known.")
    products = names_field("More product names under which nodes report this model.")
    partitions = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_partitions],
        help_text='More MIG profiles or partition modes, such as {"1g.10gb": {"slices": 1, "of": 8}}.',
    )

    class Meta:
        verbose_name = "GPU model"
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.partitions = self.partitions or {}
        known = built_in_models().get(self.name)
        if known and known.vendor != self.vendor:
            raise ValidationError({"vendor": f"{self.name} is a model of {vendor_name(known.vendor)}."})
        if known and known.partitions and self.partitions:
            validate_partitions_beside(known.partitions, self.partitions)

    @property
    def former_names(self) -> list[str]:
        """`berth split_gpu_models` keeps them among its products, so that older files and scripts find it."""
        return [name for name in self.products if name in built_in_models() and name != self.name]

    @property
    def memory_gib(self) -> int:
        return round(self.memory_mib / 1024)

    @property
    def vendor_name(self) -> str:
        return vendor_name(self.vendor)

    @property
    def link_name(self) -> str:
        return vendors()[self.vendor].link if self.vendor in vendors() else Vendor.link

    @property
    def profiles(self) -> Mapping[str, Partition]:
        """The partitions that Berth knows for it, and the operator's."""
        known = built_in_models().get(self.name)
        built_in = known.partitions if known else {}
        return (
            {**built_in, **partitions_from(self.partitions, self.memory_mib)} if self.partitions else built_in
        )

    @property
    def spec(self) -> ModelSpec:
        return replace(
            built_in_models().get(self.name) or ModelSpec(self.name, self.vendor, 0),
            vendor=self.vendor,
            memory_mib=self.memory_mib,
            partitions=self.profiles,
            products=tuple(self.products),
        )
