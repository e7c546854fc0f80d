"""Maps the product name that a node reports to a GPU model of the catalogue."""

from collections.abc import Iterable

from catalogue.hardware import KnownModels, built_in_models
from catalogue.models import GpuModel
from catalogue.vendors import USUAL_VENDOR


def known_models() -> KnownModels:
    return KnownModels(tuple(model.spec for model in GpuModel.objects.all()))


def gpu_model_called(name: str, among: Iterable[GpuModel] | None = None) -> GpuModel | None:
    """By its name, or else by one that it had before."""
    models = list(GpuModel.objects.all() if among is None else among)
    called = [model for model in models if model.name == name]
    return next(iter(called or [model for model in models if name in model.former_names]), None)


def new_gpu_model(name: str, memory_mib: int = 0, vendor: str = "") -> GpuModel:
    """Unsaved, with what Berth knows of that name."""
    if spec := built_in_models().get(name):
        return GpuModel(name=name, vendor=spec.vendor, memory_mib=spec.memory_mib)
    return GpuModel(name=name, vendor=vendor or USUAL_VENDOR, memory_mib=memory_mib)


def model_for_product(product: str, memory_mib: int = 0, vendor: str = "") -> GpuModel:
    """The operator's own names come first, then the common ones. Unsaved, if the catalogue lacks it."""
    spec = known_models().identify(product, memory_mib)
    new = new_gpu_model(spec.name if spec else "-".join(product.split())[:100], memory_mib, vendor)
    return GpuModel.objects.filter(name=new.name).first() or new


def gpu_model_for(product: str, memory_mib: int = 0, vendor: str = "") -> GpuModel:
    """A product that the catalogue lacks becomes a new model."""
    new = model_for_product(product, memory_mib, vendor)
    if new.pk:
        return new
    defaults = {"vendor": new.vendor, "memory_mib": new.memory_mib}
    return GpuModel.objects.get_or_create(name=new.name, defaults=defaults)[0]
