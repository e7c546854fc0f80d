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

    def overspent(self, claims):
        """How far each budget's window is passed, for those that are."""
        over = {}
        for unit, budgets in (("money", self.money), ("hours", self.gpu_hours)):
            for scope, limit in budgets.items():
                for window in ((0, self.month_end), (self.month_end, NEVER)):
                    if (total := spent(under(claims, scope), *window, priced=unit == "money")) > limit:
                        over[unit, scope, window] = total - limit
        for (scope, *term), limit in self.terms.items():
            if (total := spent(under(claims, scope), *term)) > limit:
                over["term", scope, tuple(term)] = total - limit
        return over

    def passed(self, claims, project, start, end):
        """The GPU quotas above the project that the claims pass at some instant of that time."""
        return [
            scope
            for scope in self.above(project)
            if peak(under(claims, scope), start, end) > self.gpus[scope]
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
        return not self.passed(lasting, run.project, run.start, run.end) and not self.overspent(
            [*claims, run]
        )

    def above(self, project):
        return [scope for scope in self.gpus if scope in (None, project)]


def under(claims, scope):
    return [claim for claim in claims if scope in (None, claim.project)]


def spent(claims, start, end, priced=True):
    def hours(claim):
        return Fraction(max(0, min(claim.paid or claim.end, end) - max(claim.start, start)), 3600)

    return sum(hours(claim) * claim.gpus * (claim.rate if priced else 1) for claim in claims)


def peak(claims, start, end):
    instants = [start, *(claim.start for claim in claims if start < claim.start < end)]
    return max(sum(claim.gpus for claim in claims if claim.start <= at < claim.end) for at in instants)
