"""What a reservation asks for, checked against what its project may have."""

from dataclasses import dataclass

from accounts.models import Project
from billing.consumption import Consumption
from billing.models import Commitment
from billing.pricebook import PriceBook
from catalogue.models import GpuModel, Plan, Service, Site, Workload
from common.errors import Refusal, invalid
from common.units import WHOLE
from scheduling.models import Node, Pool, Reservation
from scheduling.models.quotas import NO_ONE
from scheduling.orders.drafting import model_named, row_named
from scheduling.reservations.request import ReservationRequest

MAX_GPUS = 1_000_000


@dataclass(frozen=True)
class Place:
    site: Site
    gpu_model: GpuModel
    hourly_price: int = 0  # of one card


@dataclass(frozen=True)
class Terms:
    project: Project
    gpus: int
    places: tuple[Place, ...]  # the cheapest first
    workloads: tuple[str, ...]  # the first that a pool with room takes is used
    commitment: Commitment | None = None
    user: int = NO_ONE  # who books it: it counts against their per-user quotas


def consumption_of(project: Project, place: Place, gpus: int, commitment: Commitment | None) -> Consumption:
    return Consumption(
        project=project,
        site=place.site,
        gpu_model=place.gpu_model,
        gpus=gpus * WHOLE,
        plan=Plan.COMMITTED if commitment else Plan.ON_DEMAND,
        commitment=commitment,
    )


def terms_of(project: Project, request: ReservationRequest, user: int | None) -> Terms:
    if not project.is_active:
        raise invalid("project", f"{project} is archived.")
    if not 1 <= request.gpus <= MAX_GPUS:
        raise invalid("gpus", f"A reservation is of 1 to {MAX_GPUS:,} whole GPUs.")
    commitment = _commitment(project, request.commitment)
    places = _places(project, request, commitment)
    services = _services(project, request.workload, places)
    prices = PriceBook()
    priced = [
        Place(place.site, place.gpu_model, price)
        for place in places
        if any(_allows(service, place) for service in services)
        and (price := prices.hourly_price(consumption_of(project, place, 1, commitment))) is not None
    ]
    if not priced:
        message = f"{places[0].gpu_model} has no on-demand price at {places[0].site.name}."
        raise Refusal("no_price", message, field="gpu_model")
    workloads = tuple(name for name in Workload.values if any(row.workload == name for row in services))
    priced.sort(key=lambda place: place.hourly_price)
    return Terms(project, request.gpus, tuple(priced), workloads, commitment, user or NO_ONE)


def terms_held(reservation: Reservation) -> Terms:
    """The terms that were granted, whatever the catalogue says today."""
    place = Place(reservation.site, reservation.gpu_model)
    workload = reservation.workload or reservation.pool.workloads[0]
    user = reservation.created_by_id or NO_ONE
    return Terms(reservation.project, reservation.gpus, (place,), (workload,), reservation.commitment, user)


def require_still_offered(reservation: Reservation) -> None:
    """For its approval: a service may have been withdrawn while it waited."""
    project, place = reservation.project, Place(reservation.site, reservation.gpu_model)
    _services(project, reservation.workload, [place])


def _services(project: Project, workload: str, places: list[Place]) -> list[Service]:
    services = [
        service
        for service in Service.objects.approved_for(project.organisation).prefetch_related("gpu_models")
        if workload in ("", service.workload) and any(_allows(service, place) for place in places)
    ]
    if not services:
        message = (
            f"{project.organisation.name} is approved for no service that could run in this reservation."
        )
        raise Refusal("not_approved", message, field="gpu_model")
    return services


def _allows(service: Service, place: Place) -> bool:
    return not (models := service.gpu_models.all()) or place.gpu_model in models


def _commitment(project: Project, slug: str | None) -> Commitment | None:
    if not slug:
        return None
    commitment = Commitment.objects.binding().usable_by(project).filter(slug=slug).first()
    if commitment is None:
        raise Refusal("commitment", f"{project} has no commitment {slug} to draw on.", field="commitment")
    return commitment


def _places(project: Project, request: ReservationRequest, commitment: Commitment | None) -> list[Place]:
    sites, models = Site.objects.in_bulk(), GpuModel.objects.in_bulk()
    at = row_named(Site.objects.all(), "slug", request.site, "site")
    of = model_named(GpuModel.objects.all(), request.gpu_model, "gpu_model")
    if commitment:
        pairs = [(commitment.site_id, commitment.gpu_model_id)]
    else:
        others = Pool.objects.exclude(dedicated_to=None).exclude(dedicated_to=project.organisation_id)
        nodes = Node.objects.filter(pool__in=Pool.objects.in_use(), gpu_model__isnull=False)
        pairs = sorted(
            nodes.exclude(pool__in=others).order_by().values_list("pool__site", "gpu_model").distinct()
        )
    places = [
        Place(sites[site], models[model])
        for site, model in pairs
        if at in (None, sites[site]) and of in (None, models[model])
    ]
    if not places and commitment:
        message = f"The commitment {commitment} is for {commitment.gpu_model} at {commitment.site.name}."
        raise Refusal("commitment", message, field="commitment")
    if not places:
        message = f"There are no {of or 'GPU'} cards at {at.name if at else 'any site'}."
        raise Refusal("no_capable_pool", message, field="gpu_model")
    return places
