from catalogue.models.places import GpuModel, Site
from catalogue.models.services import Kind, Plan, Service, Workload

__all__ = ["GpuModel", "Kind", "Plan", "Service", "Site", "Workload"]
