"""Applies an estate file: all of it, or nothing."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from django.utils import timezone

from accounts.audit import Actor
from accounts.members import access_review
from accounts.models import Organisation
from accounts.relations import relation_set
from billing.contracts import billing_settings_save
from billing.models import BillingSettings
from catalogue.models import GPU_MEASURES, Measure, Price, Service, Site
from catalogue.money import to_millionths
from catalogue.products import gpu_model_called, new_gpu_model
from catalogue.saving import save_audited
from common.locking import CAPACITY, lock
from common.previews import previewed
from common.units import to_mib
from common.waking import wake
from portal.estate import schema, tenants
from portal.estate.changes import Application, assign, at, require
from portal.estate.document import parse
from portal.estate.pools import pools_apply
from portal.estate.problems import EstateError, Place, refused
from portal.estate.sign_in import sign_in_apply
from portal.estate.validation import validated
from scheduling.models import Policy
from scheduling.operations.prices import price_publish


def estate_apply(
    *, actor: Actor, content: bytes, folder: Path | None = None, dry_run: bool = False
) -> Application:
    """Paths in the file are relative to `folder`. Without one, the file may name no other file."""
    document = parse(content)
    run = Application(actor, folder, document.lines)
    try:
        if document.data is None:
            raise refused((), "The file is empty.")
        estate = validated(schema.Estate, document.data)
        with previewed(confirmed=not dry_run) as preview:
            lock(CAPACITY)
            _apply(run, estate)
            if run.changes:
                wake("scheduling.tasks.cycle")
        run.notes += preview.texts
    except EstateError as error:
        raise EstateError([problem.located(document.lines) for problem in error.problems]) from None
    return run


def _apply(run: Application, estate: schema.Estate) -> None:
    _settings(run, estate)
    listed_models = {model.name for model in estate.gpu_models}
    for index, model in enumerate(estate.gpu_models):
        _gpu_model(run, ("gpu_models", index), model, listed_models)
    for index, site in enumerate(estate.sites):
        _site(run, ("sites", index), site)
    for index, user in enumerate(estate.users):
        tenants.user_apply(run, ("users", index), user)
    listed = [(("organisations", index), entry) for index, entry in enumerate(estate.organisations)]
    owners = [(place, entry, tenants.organisation_apply(run, place, entry)) for place, entry in listed]
    pools_apply(run, estate)
    for index, service in enumerate(estate.services):
        _service(run, ("services", index), service)
    _prices(run, estate.prices)
    for place, entry, organisation in owners:
        tenants.holdings_apply(run, place, entry, organisation)
    for index, user in enumerate(estate.users):
        tenants.reports_apply(run, ("users", index), user)
    if estate.sign_in:
        sign_in_apply(run, estate.sign_in)
    # Last, so that someone who moves between projects keeps their logins and tokens.
    for demoted, lost_in in run.demoted.items():
        access_review(actor=run.actor, user=demoted, lost_in=lost_in)


def _settings(run: Application, estate: schema.Estate) -> None:
    terms = {key: getattr(estate, key) for key in schema.TOP_LEVEL_TERMS if estate.gives(key)}
    sections: list[tuple[Place, dict[str, Any]]] = [
        ((), terms),
        (("billing",), estate.billing.plain() if estate.billing else {}),
    ]
    for place, values in sections:
        if values:
            settings = BillingSettings.current()
            with run.changing(place, settings, exists=True):
                billing_settings_save(actor=run.actor, settings=assign(settings, values))
    if estate.policy:
        policy = Policy.current()
        with run.changing(("policy",), policy, exists=True):
            save_audited(assign(policy, estate.policy.plain()), run.actor)


def _gpu_model(run: Application, place: Place, entry: schema.GpuModel, listed: set[str]) -> None:
    run.once((*place, "name"), f"the GPU model {entry.name}")
    for product in entry.products or []:
        run.once((*place, "products"), f"the product {product}")
    model = gpu_model_called(entry.name)
    if model and model.name != entry.name:
        if model.name not in listed:
            return  # The file is from before it was renamed, and describes the card that it was taken for.
        model = None
    values = entry.plain() | ({"memory_mib": to_mib(entry.memory_gib)} if entry.gives("memory_gib") else {})
    run.save(place, model or new_gpu_model(entry.name), values)


def _site(run: Application, place: Place, entry: Any) -> None:
    site = run.row_for(place, Site, entry.slug)
    if not site.pk:
        require(entry, place, "country")
    run.save(place, site, {"name": site.name or entry.slug} | entry.plain())


def _service(run: Application, place: Place, entry: schema.Service) -> None:
    service = run.row_for(place, Service, entry.slug)
    offered = [
        run.gpu_model((*place, "gpu_models", n), name) for n, name in enumerate(entry.gpu_models or [])
    ]
    with run.changing(place, service):
        save_audited(assign(service, {"name": service.name or entry.slug} | entry.plain()), run.actor)
        if entry.gives("gpu_models"):
            relation_set(actor=run.actor, row=service, name="gpu_models", related=offered)


def _prices(run: Application, entries: list[schema.Price]) -> None:
    wanted = [
        (("prices", index), _price(run, ("prices", index), entry)) for index, entry in enumerate(entries)
    ]
    started = defaultdict(list)
    for place, (scope, _, starts) in wanted:
        run.once(place, "a price with this scope and start", starts, *scope.values())
        if starts and starts <= timezone.now():
            started[*scope.values()].append(starts)
    for place, (scope, terms, starts) in wanted:
        # An undated price has had its turn once a dated one in the file has followed it.
        followed = None if starts else max(started[*scope.values()], default=None)
        if followed and Price.objects.filter(**scope, **terms, valid_from__lt=followed).exists():
            continue
        with at(place):
            price, is_new = price_publish(actor=run.actor, valid_from=starts, **scope, **terms)
        if is_new:
            run.record("create", price)


def _price(run: Application, place: Place, entry: schema.Price) -> tuple[dict[str, Any], dict[str, Any], Any]:
    """Its scope, its rate or discount, and its start."""
    of_gpus = Measure.MIG if entry.mig_profile else Measure.GPU
    meter = entry.meter or ("" if entry.gives("discount") else of_gpus)
    if entry.gives("discount") and (meter or entry.gives("rate") or entry.gives("per_gpu_hour")):
        raise refused((*place, "discount"), "A discount takes the place of a meter and a rate.")
    if entry.gives("per_gpu_hour") and (entry.gives("rate") or meter not in GPU_MEASURES):
        raise refused((*place, "per_gpu_hour"), "Give per_gpu_hour for GPUs, or else rate.")
    if meter and not entry.gives("rate"):
        require(entry, place, "per_gpu_hour" if meter in GPU_MEASURES else "rate")
    amount = entry.rate if entry.gives("rate") else entry.per_gpu_hour
    scope = {
        "meter": meter,
        "gpu_model": entry.gpu_model and run.gpu_model((*place, "gpu_model"), entry.gpu_model),
        "site": entry.site and run.find((*place, "site"), Site, entry.site),
        "organisation": entry.organisation
        and run.find((*place, "organisation"), Organisation, entry.organisation),
        **{key: getattr(entry, key) or "" for key in ("mig_profile", "plan", "burst_pool")},
    }
    terms = {"rate": None if amount is None else to_millionths(amount), "discount": entry.discount}
    return scope, terms, entry.starts and run.zoned(entry.starts)
