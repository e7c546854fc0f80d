"""Asks the engine for a reservation's cards, within the published limits."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import NamedTuple

from common.times import epoch, moment_of
from common.units import WHOLE
from scheduling import engine
from scheduling.engine.limits import Span, peak, term_end
from scheduling.engine.snapshot import FOREVER, HOUR, SCALED_DOWN
from scheduling.limits.ending import end_of, require_open_until
from scheduling.limits.residency import tenant_bounds
from scheduling.models import HOLDING, Policy, Reservation, ReservationState
from scheduling.models.quotas import NO_ONE
from scheduling.reservations.calendar_view import CalendarView
from scheduling.reservations.figures import hold_cap
from scheduling.reservations.refusals import NEVER, refusal_of
from scheduling.reservations.terms import Place, Terms, terms_held
from scheduling.reservations.windows import ADJOINING_GAP, Window, joined, length_refusal

MAX_SEARCHES = 25
WIDENING = 8


class Found(NamedTuple):
    window: Window
    place: Place
    workload: str
    pool: int
    cards: tuple[tuple[int, int], ...]  # (node, card number)


class NoRoomError(Exception):
    """Let it out of any lock, and `offering_windows` looks for a window that fits."""

    def __init__(self, reason: engine.Reason, search: Callable[[], Found | None] | None) -> None:
        self.reason, self.search, self.preface = reason, search, ""


@contextmanager
def offering_windows() -> Iterator[None]:
    """Raises what is in the way of a reservation as a refusal, with the earliest window that fits."""
    try:
        yield
    except NoRoomError as error:
        earliest = error.search() if error.search else None
        refusal = refusal_of(error.reason, earliest.window if earliest else None, searched=bool(error.search))
        refusal.message = error.preface + refusal.message
        raise refusal from None


class Planner:
    """One view of the estate. To book from it, make it under the capacity lock."""

    def __init__(self, now: datetime) -> None:
        self.now, self.policy = now, Policy.current()
        self._view = CalendarView(now, self.policy)
        self._site_of = {pool.id: pool.site for pool in self._view.estate.pools}
        self._sizes: Counter[tuple[int, str]] = Counter()
        for node in self._view.estate.nodes:
            if node.closed != SCALED_DOWN:
                self._sizes[node.pool, node.model] += len(node.cards) * WHOLE

    def find(self, terms: Terms, window: Window, changing: Reservation | None = None) -> Found:
        """Call it within `offering_windows`."""
        if too_long := length_refusal(window, (), self.policy):
            raise too_long
        require_open_until(terms.project, window.ends_at)
        found = self._pick(terms, window, changing)
        if isinstance(found, engine.Reason):
            can_move = found.code not in NEVER and not (changing and changing.starts_at <= self.now)
            search = partial(self.earliest, terms, window, changing, refused=window)
            raise NoRoomError(found, search if can_move else None)
        if too_long := length_refusal(window, self._neighbours(terms, found.place, changing), self.policy):
            raise too_long
        return found

    def earliest(
        self,
        terms: Terms,
        window: Window,
        changing: Reservation | None = None,
        *,
        step_s: int = 1,
        refused: Window | None = None,
    ) -> Found | None:
        """The first window of this length, from its start on, that could be booked."""
        latest = epoch(self.now + timedelta(days=self.policy.max_lead_days))
        if ends_at := end_of(terms.project):
            latest = min(latest, epoch(ends_at - (window.ends_at - window.starts_at)))
        start = epoch(max(window.starts_at, self.now + timedelta(minutes=self.policy.min_lead_minutes)))
        for _ in range(MAX_SEARCHES):
            window = window.moved_to(moment_of(start + -start % step_s))
            if epoch(window.starts_at) > latest:
                break
            found = None if window == refused else self._pick(terms, window, changing)
            if isinstance(found, Found):
                neighbours = self._neighbours(terms, found.place, changing)
                if not length_refusal(window, neighbours, self.policy):
                    return found
                start = epoch(_past_neighbours(window, neighbours))
                continue
            if (opening := self._next_opening(terms, window, changing, latest)) is None:
                break
            start = opening
        return None

    def _next_opening(
        self, terms: Terms, window: Window, changing: Reservation | None, latest: int
    ) -> int | None:
        """First by the limits, which takes none of the others' cards. Those are then read for ever longer periods."""
        now, caps = epoch(self.now), self._caps(terms, window, changing)
        wishes = [self._wish(terms, window, workload, changing) for workload in terms.workloads]
        length = wishes[0].ends_at - wishes[0].starts_at
        own, held = self._view.of_organisation(terms, wishes[0], latest + length)
        possible = [(engine.earliest_possible(own, wish, now, latest, caps, held), wish) for wish in wishes]
        wishes = [wish for first, wish in possible if first is not None]
        start, reach = min((first for first, _ in possible if first is not None), default=FOREVER), length
        while start <= latest:
            until = min(start + reach, latest)
            moved = [replace(wish, starts_at=start, ends_at=start + length) for wish in wishes]
            snapshot = self._view.during(terms, start, until + length, changing)
            openings = (engine.earliest_window(snapshot, wish, now, until, caps) for wish in moved)
            if starts := [opening[0] for opening in openings if opening]:
                return min(starts)
            start, reach = until + 1, max(reach, HOUR) * WIDENING
        return None

    def replacement(self, terms: Terms, reservation: Reservation, *, any_pool: bool = False) -> Found | None:
        """Cards in the same pool, or at the same site. That adds nothing, so only another pool's cap is asked."""
        window = Window(reservation.starts_at, reservation.ends_at)
        wish = self._wish(terms, window, terms.workloads[0], reservation)
        pools = None if any_pool else frozenset({reservation.pool_id})
        wish = replace(wish, bounds=wish.bounds._replace(pools=pools))
        caps = self._caps(terms, window, reservation) if any_pool else {}
        caps.pop(reservation.pool_id, None)
        snapshot = replace(self._during(terms, window, reservation), quotas=())
        picked = engine.pick_cards(snapshot, wish, epoch(self.now), caps)
        if isinstance(picked, engine.Reason):
            return None
        return Found(window, terms.places[0], terms.workloads[0], picked.pool, picked.cards)

    def is_admitted(self, reservation: Reservation) -> bool:
        """Whether its pool takes its project's work."""
        terms = terms_held(reservation)
        wish = self._wish(terms, Window(reservation.starts_at, reservation.ends_at), terms.workloads[0], None)
        need = self._state.need_of(engine.Request(0, wish.organisation, wish.project, bounds=wish.bounds))
        pool = self._state.estate.pools.get(reservation.pool_id)
        return pool is not None and need.pool_refusal(pool) is None

    @cached_property
    def _state(self) -> engine.State:
        return engine.State(self._view.estate)

    def note(self, reservation: Reservation, cards: tuple[tuple[int, int], ...]) -> None:
        """Later answers count this reservation, with these cards."""
        noted = engine.Reservation(
            id=reservation.pk,
            starts_at=epoch(reservation.starts_at),
            ends_at=epoch(reservation.ends_at),
            cards=cards,
            organisation=reservation.project.organisation_id,
            project=reservation.project_id,
            commitment=reservation.commitment_id,
            user=reservation.created_by_id or NO_ONE,
        )
        self._view.note(noted)

    def _during(self, terms: Terms, window: Window, changing: Reservation | None) -> engine.Snapshot:
        return self._view.during(
            terms, epoch(max(window.starts_at, self.now)), epoch(window.ends_at), changing
        )

    def _pick(self, terms: Terms, window: Window, changing: Reservation | None) -> Found | engine.Reason:
        reasons = []
        snapshot, caps = self._during(terms, window, changing), self._caps(terms, window, changing)
        for workload in terms.workloads:
            wish = self._wish(terms, window, workload, changing)
            picked = engine.pick_cards(snapshot, wish, epoch(self.now), caps)
            if isinstance(picked, engine.Reason):
                reasons.append(picked)
                continue
            where = (self._site_of[picked.pool], picked.model)
            place = next(place for place in terms.places if (place.site.pk, place.gpu_model.name) == where)
            return Found(window, place, workload, picked.pool, picked.cards)
        return min(reasons, key=lambda reason: reason.code in NEVER)

    def _wish(
        self, terms: Terms, window: Window, workload: str, changing: Reservation | None
    ) -> engine.CardsRequest:
        project = terms.project
        in_use = changing and (changing.starts_at <= self.now or changing.orders.live().exists())
        bounds = tenant_bounds(project.organisation, project)._replace(
            workload=workload,
            choices=tuple(
                engine.Choice(place.site.pk, place.gpu_model.name, place.hourly_price)
                for place in terms.places
            ),
            pools=frozenset({changing.pool_id}) if changing and in_use else None,
        )
        return engine.CardsRequest(
            organisation=project.organisation_id,
            project=project.pk,
            gpus=terms.gpus * WHOLE,
            starts_at=epoch(max(window.starts_at, self.now)),
            ends_at=epoch(window.ends_at),
            bounds=bounds,
            commitment=terms.commitment.pk if terms.commitment else None,
            replaces=changing.pk if changing else None,
            user=terms.user,
        )

    def _caps(self, terms: Terms, window: Window, changing: Reservation | None) -> dict[int, int]:
        """The most that each pool may have held at once."""
        sizes: Counter[int] = Counter()
        committed: Counter[int] = Counter()
        # A reservation on a commitment takes nothing from the standing pool.
        standing = 0 if terms.commitment else self.policy.min_standing_gpus * WHOLE
        for (pool, model), size in self._sizes.items():
            sizes[pool] += size
            if standing and size:
                committed[pool] += self._committed_in(
                    self._during(terms, window, changing), pool, model, window
                )
        return {
            pool: max(0, min(hold_cap(size // WHOLE, self.policy) * WHOLE, size - committed[pool] - standing))
            for pool, size in sizes.items()
        }

    def _committed_in(self, snapshot: engine.Snapshot, pool: int, model: str, window: Window) -> int:
        """A site's commitments fall on its pools by size. What reservations draw on them is counted as held."""
        site = self._site_of[pool]
        rows = {row.id: row for row in snapshot.commitments if (row.site, row.model) == (site, model)}
        spans = [Span(row.starts_at, term_end(row), row.gpus) for row in rows.values()]
        spans += [
            Span(reservation.starts_at, reservation.ends_at, -len(reservation.cards) * WHOLE)
            for reservation in snapshot.reservations
            if reservation.commitment in rows
        ]
        start, end = map(epoch, window)
        clipped = [
            span._replace(starts_at=max(span.starts_at, start)) for span in spans if span.ends_at > start
        ]
        at_site = sum(
            size
            for (other, name), size in self._sizes.items()
            if (self._site_of[other], name) == (site, model)
        )
        return peak(clipped, start, end) * self._sizes[pool, model] // at_site

    def _neighbours(self, terms: Terms, place: Place, changing: Reservation | None) -> list[Window]:
        reach = timedelta(hours=self.policy.max_hold_hours) + ADJOINING_GAP
        rows = Reservation.objects.filter(
            project=terms.project,
            gpu_model=place.gpu_model,
            state__in=[*HOLDING, ReservationState.ENDED],
            ends_at__gt=self.now - 2 * reach,
        ).exclude(pk__in=[changing.pk] if changing else [])
        return [Window(*times) for times in rows.values_list("starts_at", "ends_at")]


def _past_neighbours(window: Window, neighbours: list[Window]) -> datetime:
    """The next start at which the window parts from one of the reservations that it adjoins."""
    stretch = joined(window, neighbours)
    partings = [row.ends_at + ADJOINING_GAP for row in neighbours if row.ends_at <= stretch.ends_at]
    return min(moment for moment in partings if moment > window.starts_at)
