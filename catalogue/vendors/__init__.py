"""The GPU vendors. Each module here that has a `VENDOR` is one, and nothing else lists them."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from django.core.exceptions import ValidationError

from catalogue.vendors.interface import Vendor

# What an image is taken to be built for when nothing says, and what a model is if its row names no vendor.
USUAL_VENDOR = "nvidia"
ANY_VENDOR = "any"  # for an order whose image runs on every vendor's cards


@cache
def vendors() -> dict[str, Vendor]:
    """By slug, the usual one first."""
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    found = [module.VENDOR for module in modules if hasattr(module, "VENDOR")]
    return {
        each.slug: each for each in sorted(found, key=lambda each: (each.slug != USUAL_VENDOR, each.slug))
    }


def vendor_choices() -> list[tuple[str, str]]:
    return [(vendor.slug, vendor.name) for vendor in vendors().values()]


def vendor_name(slug: str) -> str:
    return vendors()[slug].name if slug in vendors() else slug


def validate_vendor(slug: str) -> None:
    if slug not in vendors():
        raise ValidationError(f"The vendors are {', '.join(vendors())}.")


def advice_on(absent_metrics: list[str]) -> str:
    exporters = (vendor.exporter for vendor in vendors().values())
    return " ".join(
        exporter.advice for exporter in exporters if exporter.metrics.keys() & set(absent_metrics)
    )
