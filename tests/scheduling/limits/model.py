"""The limits as the manual states them, in exact arithmetic of its own. It imports nothing of Berth's."""

from dataclasses import dataclass, field, replace
from fractions import Fraction

NEVER = 2**40


@dataclass(frozen=True)
class Claim:
    """GPUs, or CPUs, of one project between two times. It is paid for until `paid`."""

    project: str
    start: int
    end: int
    gpus: int = 0
    cpus: int = 0
    rate: int = 36
    paid: int | None = None
    is_run: bool = False
    user: str | None = "ada"  # a commitment is nobody's

    def is_within(self, other):
        """In GPUs, and in GPU-hours."""
        return self.gpus <= other.gpus and self.gpus * (self.end - self.start) <= other.gpus * (
            other.end - other.start
        )


@dataclass
class Limits:
    """Quotas and budgets by project, where None is the whole organisation."""

    gpus: dict
    cpus: int
    money: dict
    gpu_hours: dict
    month_end: int
    terms: dict = field(default_factory=dict)  # money, by scope, start and end
    suspended: bool = False
    per_user: dict = field(default_factory=dict)  # GPUs, by project and person, where None is everyone else
    trees: list = field(default_factory=lambda: [(0, {})])  # each project's parent, from each time on

    @property
    def parents(self):
        return self.trees[-1][1]

    def under(self, claims, scope):
        """Those that count for a quota now. A person's is a pair of project and name."""
        project, user = scope if isinstance(scope, tuple) else (scope, None)
        return [one for one in under(claims, project, self.parents) if user in (None, one.user)]

    def charged_to(self, claims, scope):
        """Each part of a claim counts for the projects that are above it during that part."""
        ends = [*(since for since, _ in self.trees[1:]), NEVER]
        return [
            replace(one, start=max(one.start, since), paid=min(one.paid or one.end, until))
            for (since, parents), until in zip(self.trees, ends, strict=True)
            for one in under(claims, scope, parents)
        ]

    def overspent(self, claims):
        """How far each budget's window is passed, for those that are."""
        over = {}
        for unit, budgets in (("money", self.money), ("hours", self.gpu_hours)):
            for scope, limit in budgets.items():
                for window in ((0, self.month_end), (self.month_end, NEVER)):
                    if (
                        total := spent(self.charged_to(claims, scope), *window, priced=unit == "money")
                    ) > limit:
                        over[unit, scope, window] = total - limit
        for (scope, *term), limit in self.terms.items():
            if (total := spent(under(claims, scope), *term)) > limit:
                over["term", scope, tuple(term)] = total - limit
        return over

    def passed(self, claims, project, start, end, user=None):
        """The GPU quotas above the project that the claims pass at some instant of that time."""
        return [
            scope
            for scope, gpus in self.above(project, user).items()
            if peak(self.under(claims, scope), start, end) > gpus
        ]

    def may_start(self, claims, run):
        """Work that runs counts until it is gone; what is set aside counts at its most while the new run lasts."""
        if self.suspended:
            return False
        running = [one for one in claims if one.is_run and one.end > run.start]
        if run.cpus:
            return sum(one.cpus for one in running) + run.cpus <= self.cpus
        lasting = [
            *(replace(one, end=NEVER) for one in running),
            *(one for one in claims if not one.is_run),
            run,
        ]
        return not self.passed(lasting, run.project, run.start, run.end, run.user) and not self.overspent(
            [*claims, run]
        )

    def above(self, project, user=None):
        """The GPUs that each quota over the project, and over that person in it, allows."""
        owners = (project, self.parents.get(project), None)
        shared = {scope: gpus for scope, gpus in self.gpus.items() if scope in owners}
        return shared | {
            (owner, user): self.per_user.get((owner, user), gpus)
            for (owner, name), gpus in self.per_user.items()
            if user and name is None and owner in owners
        }


def under(claims, scope, parents=None):
    return [claim for claim in claims if scope in (None, claim.project, (parents or {}).get(claim.project))]


def spent(claims, start, end, priced=True):
    def hours(claim):
        return Fraction(max(0, min(claim.paid or claim.end, end) - max(claim.start, start)), 3600)

    return sum(hours(claim) * claim.gpus * (claim.rate if priced else 1) for claim in claims)


def peak(claims, start, end):
    instants = [start, *(claim.start for claim in claims if start < claim.start < end)]
    return max(sum(claim.gpus for claim in claims if claim.start <= at < claim.end) for at in instants)
