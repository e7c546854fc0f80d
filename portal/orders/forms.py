"""The order form. It has the fields of its service's kind, and offers only what the project may order."""

import hashlib
from typing import Any

from django import forms
from django.db.models import Q
from django.http import QueryDict

from accounts.models import Action, Project, User
from catalogue.models import Architecture, GpuModel, Kind, Plan, Service, Site
from catalogue.vendors import ANY_VENDOR, vendor_choices, vendor_name
from common.errors import Refusal
from portal.orders import fields as parsed
from portal.orders.choices import (
    Choices,
    card,
    cards_field,
    located,
    lowest_price,
    mount_field,
    name_of,
    with_any,
)
from portal.orders.questions import MOUNT, OWN_FIELDS, PARTS, VOLUME, OrderQuestions
from portal.web.tags.berth import duration
from scheduling.inventory.fleet import fleet_now
from scheduling.models import (
    MountAccess,
    Order,
    Pool,
    Reservation,
    Secret,
    State,
    Topology,
)
from scheduling.orders.drafting import pools_open_to
from scheduling.orders.eligibility import Offer, offers
from scheduling.orders.gpu_vendor import default_vendor
from scheduling.orders.kinds import KINDS
from scheduling.orders.mounts import mounts_offered
from scheduling.orders.sizing import HOME_GIB

PLAN_NOTES = {
    Plan.ON_DEMAND: "Never preempted",
    Plan.COMMITTED: "From your commitment",
    Plan.PREEMPTIBLE: "Yields with 60 s notice",
}


class OrderForm(OrderQuestions):
    def __init__(self, user: User, service: Service, data: QueryDict, *, lenient: bool) -> None:
        """A lenient form fills in what is not answered. An answer that is no longer on offer stays, as an error."""
        super().__init__(data.copy())
        self.answers: QueryDict = self.data  # type: ignore[assignment]
        self.service, self.lenient = service, lenient
        self.gone: dict[str, str] = {}
        taken = {*KINDS[service.kind].fields, *OWN_FIELDS} - (
            {"variants"} if service.kind != Kind.JOB else set()
        )
        self.fields = {name: field for name, field in self.fields.items() if name in taken}
        self.project_row = self._offer_projects(user)
        self._offer_places(self.project_row)
        self._offer_sizes()
        self._offer_architectures()
        self._offer_resources(self.project_row)

    def _drop(self, *names: str) -> None:
        for name in names:
            self.fields.pop(name, None)

    def _drop_unless_asked(self, name: str, message: str, usual: str = "") -> None:
        if name in self.fields and self.answers.get(name, "") not in ("", usual):
            self.gone[name] = message
        else:
            self._drop(name)

    def _offer(self, name: str, choices: Choices, *, follows: bool = False) -> str:
        """Returns the answer, if it is on offer. Where nothing but "none" is on offer, the question goes.

        An answer that `follows` from one that the user has just changed may be replaced.
        """
        if name not in self.fields:
            return ""
        answer = self.answers.get(name, "")
        if self.lenient and answer not in dict(choices) and (follows or not answer):
            answer = self.answers[name] = choices[0][0] if choices else ""
        self._keep_chosen(name, choices, [answer] if answer else [])
        if not any(dict(choices)) and not answer:
            self._drop(name)
        return answer if answer in dict(choices) else ""

    def _keep_chosen(self, name: str, choices: Choices, chosen: list[str]) -> None:
        """What is chosen but not on offer stays among the choices, or the browser would send another."""
        gone = {value: name_of(name, value) for value in chosen if value not in dict(choices)}
        marked = [(value, f"{label} (not available)") for value, label in gone.items()]
        self.fields[name].choices = [*choices, *marked]  # type: ignore[attr-defined]
        if gone:
            way_out = "Untick it to order without it" if name == "secrets" else "Choose another"
            self.gone[name] = f"{', '.join(gone.values())} is not available for this order. {way_out}."

    def _offer_projects(self, user: User) -> Project:
        projects = Project.objects.for_user(user, Action.ORDER).filter(
            is_active=True, organisation__services=self.service
        )
        paths = projects.paths()
        if not paths:
            message = (
                f"You have no project that may order {self.service.name}. Ask your organisation's admin."
            )
            raise Refusal("forbidden", message, status=403)
        chosen = self._offer("project", [(path, path) for path in paths])
        return projects.at_path(chosen or paths[0]).get()

    def _offer_vendors(self) -> str:
        """Where all models are of one vendor, or the service has one, there is nothing to ask."""
        present = set(GpuModel.objects.values_list("vendor", flat=True))
        asked = (len(present) > 1 and not self.service.gpu_vendor) or self.answers.get("gpu_vendor")
        choices = [*vendor_choices(), (ANY_VENDOR, "Any vendor's")] if asked else []
        return self._offer("gpu_vendor", [("", "By its name, or the model"), *choices])

    def _offer_places(self, project: Project) -> None:
        image, vendor = self.answers.get("image", "")[:500].strip(), self._offer_vendors()
        left = offers(project=project, service=self.service, image=image, gpu_vendor=vendor)
        reservations = {
            str(reservation.pk): reservation
            for reservation in Reservation.objects.filter(project=project)
            .taking_orders()
            .select_related("site", "gpu_model")
        }
        labels = [
            (key, f"{reservation}: {reservation.gpus} {reservation.gpu_model} at {reservation.site.name}")
            for key, reservation in reservations.items()
        ]
        if reservation := reservations.get(self._offer("reservation", [("", "None"), *labels])):
            left = [
                offer
                for offer in left
                if (offer.site, offer.gpu_model) == (reservation.site, reservation.gpu_model)
            ]

        sites = {offer.site.slug: card(offer.site.name, offer.site.country) for offer in left}
        if site := self._offer("site", with_any(sites, "Any location"), follows=bool(reservation)):
            left = [offer for offer in left if offer.site.slug == site]

        if "pool" in self.fields:
            self._offer_pools(project, {offer.site for offer in left})

        self.site_shown = self.answers.get("site", "")
        has_moved = bool(reservation) or self.answers.get("site_shown", self.site_shown) != self.site_shown
        left = self._offer_models(project, left, has_moved)

        plans = [
            (plan.value, card(plan.label, note, lowest_price(offer for offer in left if offer.plan == plan)))
            for plan, note in PLAN_NOTES.items()
            if any(offer.plan == plan for offer in left)
        ]
        if not KINDS[self.service.kind].computes:
            self._drop("plan")
        if self._offer("plan", plans) != Plan.COMMITTED:
            self._drop("beyond_commitment")
        self._offer("mig_profile", [("", "None: whole GPUs"), *((name, name) for name in self._slices(left))])
        if not project.organisation.allow_burst:
            self._drop_unless_asked("burst", "Your organisation may not use rented capacity. Untick it.")

    def _offer_models(self, project: Project, left: list[Offer], has_moved: bool) -> list[Offer]:
        """Returns the offers of the model, or of the several, that are chosen."""
        models = {offer.gpu_model.name: offer.gpu_model for offer in left if offer.gpu_model}
        note = "{0.vendor_name}, {0.memory_gib} GiB" if "gpu_vendor" in self.fields else "{0.memory_gib} GiB"
        cards = {
            name: card(name, note.format(model), lowest_price(o for o in left if o.gpu_model == model))
            for name, model in sorted(models.items())
        }
        usual = ""
        if len({model.vendor for model in models.values()}) > 1 and not self.answers.get("gpu_vendor"):
            usual = f"{vendor_name(default_vendor(Order(project=project, service=self.service)))} "
        listed = self.answers.getlist("gpu_models") if "gpu_models" in self.fields else []
        if chosen := self._offer(
            "gpu_model", with_any(cards, "Any model", always=bool(listed), of=usual), follows=has_moved
        ):
            self._drop("gpu_models")
            return [offer for offer in left if str(offer.gpu_model) == chosen]
        if not listed and len(models) < 3:
            self._drop("gpu_models")
        if "gpu_models" in self.fields:
            self._keep_chosen("gpu_models", [(name, name) for name in cards], listed)
            if models.keys() & listed:  # one that is on offer is enough
                self.gone.pop("gpu_models", None)
        return [offer for offer in left if str(offer.gpu_model) in listed] or left

    def _offer_pools(self, project: Project, sites: set[Site]) -> None:
        models = {pk: ", ".join(sorted(names - {""})) for pk, names in fleet_now().models_of_pools.items()}
        pools = [
            (
                pool.slug,
                f"{pool}, {pool.site.name}: {models.get(pool.pk) or 'no GPUs'}",
            )
            for pool in pools_open_to(project).filter(site__in=sites)
            if self.service.kind in pool.can.kinds
        ]
        self._offer("pool", [("", "Any"), *pools])

    def _slices(self, left: list[Offer]) -> list[str]:
        pools = Pool.objects.in_use().filter(site__in={offer.site for offer in left})
        cut = pools.filter(Q(mig=True) | Q(pk__in=fleet_now().pools_with_slices)).exists()
        names = {name for offer in left if cut and offer.gpu_model for name in offer.gpu_model.profiles}
        return sorted(names & set(self.service.mig_profiles or names))

    def _offer_architectures(self) -> None:
        """Where it would get the one that every node has, there is nothing to ask."""
        own, present = self.service.architecture, fleet_now().architectures
        if self.service.kind == Kind.VOLUME:
            self.fields["architecture"].label = "CPUs of the work that will mount it"
            default = "amd64, unless the pool's GPUs are all on Arm"
        elif own in ("", Architecture.ANY):
            default = "Any for the service's image, else " if own else ""
            default += "amd64, unless its GPUs come only with Arm"
        else:
            default, present = f"As the service: {own}", present | {own}
        asked = len(present) > 1 or self.answers.get("architecture")
        self._offer("architecture", [("", default), *(Architecture.choices if asked else ())])

    def _offer_sizes(self) -> None:
        service = self.service
        sizes = sorted(service.sizes.items(), key=lambda item: (item[1]["gpus"], item[1]["cpus"]))
        note = "{gpus} GPU, {cpus} CPUs, {memory_gib} GiB"
        self._offer("size", [(name, card(name, note.format(**size))) for name, size in sizes])
        if "size" in self.fields:
            self._drop("gpus", "cpus", "memory_gib")
        if service.max_replicas == 1:
            self._drop_unless_asked("replicas", f"{service.name} has one replica at most.", usual="1")
        if service.gpus and "gpus" in self.fields:
            self.fields["gpus"] = cards_field("GPUs a replica" if "replicas" in self.fields else "GPUs")
            self.answers.setdefault("gpus", f"{service.gpus[0]:g}")
            self._offer("gpus", [(f"{gpus:g}", f"{gpus:g}") for gpus in sorted(service.gpus)])
        defaults = {
            "gpus": "1",
            "replicas": "1",
            "image": service.image,
            "command": parsed.CommandField().format(service.command),
            "cpus": f"{float(service.cpus_per_gpu):g} a GPU",
            "memory_gib": f"{float(service.memory_gib_per_gpu):g} a GPU",
            "storage_gib": HOME_GIB if service.kind == Kind.NOTEBOOK else "",
            "time_limit_s": duration(service.usual_s) if service.usual_s else "None",
        }
        for name in defaults.keys() & self.fields.keys():
            if not isinstance(self.fields[name], forms.ChoiceField):
                self.fields[name].widget.attrs["placeholder"] = defaults[name]
        if self.lenient and service.kind == Kind.VOLUME:
            self.answers.setdefault("storage_gib", "100")
        longest = f"; at most {duration(service.longest_s)}" if service.longest_s else ""
        self.fields["time_limit_s"].help_text = f"Such as 90m or 2h{longest}."
        if service.command and "command" in self.fields:
            self.fields[
                "command"
            ].help_text = "Quoted as in a shell. With no command and no arguments, the service's runs."
        if service.allowed_images and "image" in self.fields:
            self.fields["image"].help_text = f"Allowed: {', '.join(service.allowed_images)}"

    def _offer_resources(self, project: Project) -> None:
        stored = list(Secret.objects.filter(project=project).values_list("name", "type"))
        variables = [name for name, type in stored if type == Secret.Type.VARIABLE]
        if not variables and not self.answers.getlist("secrets"):
            self._drop("secrets")
        if "secrets" in self.fields:
            self._keep_chosen(
                "secrets", [(name, name) for name in variables], self.answers.getlist("secrets")
            )
        credentials = [(name, name) for name, type in stored if type == Secret.Type.REGISTRY]
        self._offer("registry_credential", [("", "None"), *credentials])

        usable = Order.objects.filter(
            project=project, kind__in=(Kind.VOLUME, Kind.NETWORK), state__in=(State.STARTING, State.RUNNING)
        ).select_related("placement__pool__site")
        networks = [(str(order.pk), located(order)) for order in usable if order.kind == Kind.NETWORK]
        self._offer("network", [("", "None"), *networks])
        for order in usable:
            if order.kind == Kind.VOLUME and "volumes" in KINDS[self.service.kind].fields:
                self.fields[f"{VOLUME}{order.pk}"] = mount_field(located(order), "/data")
        if "mounts" in KINDS[self.service.kind].fields:
            for name, access in mounts_offered(project).items():
                self.fields[f"{MOUNT}{name}"] = mount_field(
                    f"{name}, {MountAccess(access).label}", f"/{name}"
                )
        for name, path in self.answers.items():
            if name.startswith((VOLUME, MOUNT)) and path and name not in self.fields:
                what = name[:100].replace("_", " ", 1).removeprefix("mount ")
                self.fields[name] = mount_field(f"{what} (not available)", "/data")
                self.gone[name] = "It is gone, or not this project's. Empty the path to order without it."
        if any(name.startswith(VOLUME) for name in self.gone):
            for pk in project.orders.restorable().values_list("pk", flat=True):
                if (name := f"{VOLUME}{pk}") in self.gone:
                    self.gone[name] = "It has ended. Restore it under Volumes, or empty the path."

    def hide_errors(self) -> None:
        """Fields turn red only once the form has been sent, but for those whose answers were not typed there."""
        for name in self.errors.keys() - self.gone.keys():
            del self.errors[name]

    def clean(self) -> dict[str, Any]:
        for name in filter(self.gone.__contains__, self.fields):
            self.add_error(name, self.gone[name])
        paths = [
            path for name, path in self.cleaned_data.items() if name.startswith((VOLUME, MOUNT)) and path
        ]
        if len(set(paths)) < len(paths):
            raise forms.ValidationError("Mount each volume at a path of its own.")
        return self.cleaned_data

    def body(self) -> dict[str, Any]:
        """What a script would send for the same order."""
        given = {name: value for name, value in self.cleaned_data.items() if value not in (None, "", [])}
        volumes = {
            given.pop(name): int(name.removeprefix(VOLUME)) for name in list(given) if name.startswith(VOLUME)
        }
        mounts = {given.pop(name): name.removeprefix(MOUNT) for name in list(given) if name.startswith(MOUNT)}
        left_out = (*OWN_FIELDS, *(["gpus"] if "mig_profile" in given else []))
        body = {name: value for name, value in given.items() if name not in left_out}
        return {"service": self.service.slug, **body, "volumes": volumes, "mounts": mounts}

    def parts(self) -> dict[str, dict[str, Any]]:
        """Each part's fields, and a digest that changes when its choices do."""
        parts = {}
        for part, names in PARTS.items():
            shown = [name for name in names if name in self.fields]
            shown += [
                name for name in self.fields if part == "resources" and name.startswith((VOLUME, MOUNT))
            ]
            choices = [(name, getattr(self.fields[name], "choices", None)) for name in shown]
            site = self.site_shown if part == "where" else None
            parts[part] = {
                "name": part,
                "site": site,
                "fields": [self[name] for name in shown],
                "digest": hashlib.sha256(repr((choices, site)).encode()).hexdigest()[:16],
            }
        return parts

    def uses_more(self) -> bool:
        names = [name for name in (*PARTS["more"], *PARTS["extras"]) if name in self.fields]
        return any(self.answers.get(name) not in (None, "", Topology.PREFERRED) for name in names)
