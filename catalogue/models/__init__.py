"""The models of sites, GPU models, services and prices."""

from catalogue.models.places import GpuModel, Site
from catalogue.models.prices import GPU_MEASURES, Measure, Price
from catalogue.models.services import Architecture, Kind, Plan, Service, Workload
