"""A snapshot turned into the engine's working form. A simulation keeps one and changes it in place."""

from bisect import bisect_left, insort
from collections.abc import Hashable
from dataclasses import replace
from operator import attrgetter

from scheduling.engine.estate import Estate
from scheduling.engine.fairshare import FairShare, Tenant
from scheduling.engine.free_resources import NOBODY
from scheduling.engine.funds import Funds
from scheduling.engine.limits import Limits
from scheduling.engine.needs import Need
from scheduling.engine.promise import Promise, promise_at
from scheduling.engine.snapshot import Arrival, Bounds, Place, Request, Running, Shape, Snapshot
from scheduling.engine.usage import Usage

arrival_order = attrgetter("submitted_at", "id")


def place_of(request: Request) -> Place:
    return request.place or (request.submitted_at, request.id)


def _priority_order(request: Request) -> tuple[int, int, int]:
    return -request.priority, request.submitted_at, request.id


class Places:
    """Keeps a queue's requests in order of priority, and gives the first of them the oldest one's place.

    The queue has the same places whatever its priorities are, so no other project can tell the difference.
    """

    def __init__(self, requests: list[Request]) -> None:
        self._requests = requests
        self._holders = [(place_of(request), _priority_order(request)) for request in requests]
        self.traded: dict[int, Place] = {}

    def add(self, request: Request) -> None:
        insort(self._requests, request, key=_priority_order)
        insort(self._holders, (place_of(request), _priority_order(request)))
        self._trade()

    def forget(self, request: Request) -> None:
        """For one that has been taken out of the requests."""
        del self._holders[bisect_left(self._holders, (place_of(request), _priority_order(request)))]
        self.traded.pop(request.id, None)
        if self._requests:
            self._trade()

    def _trade(self) -> None:
        requests, holders = self._requests, self._holders
        (oldest, holder), first = holders[0], requests[0]
        if oldest == (own := place_of(first)):
            return
        holders[bisect_left(holders, (own, _priority_order(first)))] = own, holder
        holders[0] = oldest, _priority_order(first)
        for index, place in ((0, oldest), (bisect_left(requests, holder, key=_priority_order), own)):
            requests[index] = replace(requests[index], place=place)
            self.traded[requests[index].id] = place


class Clock:
    """When a project last started work of one kind. Its people share it, so that it ages as one tenant."""

    __slots__ = ("last_start_at", "queues")

    def __init__(self) -> None:
        self.last_start_at = self.queues = 0


class Queue:
    """A person's requests that differ only in priority and in when they came. Only the first is ever tried."""

    __slots__ = ("clock", "key", "need", "places", "requests", "tenant")

    def __init__(self, key: tuple[Hashable, ...], need: Need, tenant: Tenant, clock: Clock) -> None:
        self.key, self.need, self.tenant, self.clock = key, need, tenant, clock
        self.requests: list[Request] = []
        self.places: Places | None = None  # until one of them has a priority, they stay in order of arrival
        clock.queues += 1

    def waiting_since(self) -> int:
        """Age counts from the last start of the same kind, so a sweep gains nothing by its length."""
        first = self.requests[0]
        return max(first.place[0] if first.place else first.submitted_at, self.clock.last_start_at)


class State:
    def __init__(self, snapshot: Snapshot, funds: Funds | None = None) -> None:
        self.funds = funds
        self._base = replace(snapshot, running=(), waiting=(), arrivals=())
        self.policy = snapshot.policy
        self.estate = Estate(snapshot.pools, snapshot.nodes, snapshot.models)
        self.limits = Limits(snapshot, self.estate)
        self.fair_share = FairShare(snapshot, self.estate.nodes)
        self.longest_wait = snapshot.usage.longest_wait
        self.holding_back = False  # the last cycle kept cards for the head of the queue
        self.running: dict[int, Running] = {}
        self.committed: dict[int, Running] = {}
        self.queues: dict[Hashable, Queue] = {}
        self.prioritised: set[int] = set()  # the projects that have given an order a priority
        self._queue_of: dict[int, Queue] = {}
        self._clocks: dict[Hashable, Clock] = {}
        self._needs: dict[tuple[Shape, Bounds, int], Need] = {}
        self._memory_of = {model.name: model.memory_mib for model in snapshot.models}
        self._with_own_pools = {pool.dedicated_to for pool in snapshot.pools}
        for work in sorted(snapshot.running, key=attrgetter("id")):
            self.occupy(work)
        for request in sorted(snapshot.waiting, key=arrival_order):
            self.enqueue(request)
        for arrival in snapshot.arrivals or self._present_mix():
            self.estate.learner.add(arrival)

    def _present_mix(self) -> list[Arrival]:
        orders: dict[Arrival, int] = {}
        for queue in self.queues.values():
            orders[queue.need.arrival] = orders.get(queue.need.arrival, 0) + len(queue.requests)
        shapes: dict[Shape, int] = {}
        for work in self.running.values():
            shapes[work.shape] = shapes.get(work.shape, 0) + len(work.assignments)
        waiting = [arrival._replace(orders=arrival.orders * count) for arrival, count in orders.items()]
        return waiting + [
            Arrival(shape.gpus, shape.cpus, shape.memory_mib, (), n) for shape, n in shapes.items()
        ]

    def snapshot(self) -> Snapshot:
        waiting = [
            replace(request, last_start_at=queue.clock.last_start_at)
            if queue.clock.last_start_at > request.last_start_at
            else request
            for queue in self.queues.values()
            for request in queue.requests
        ]
        return replace(
            self._base,
            running=list(self.running.values()),
            waiting=waiting,
            arrivals=self.estate.learner.arrivals(),
            usage=self.usage(),
        )

    def usage(self) -> Usage:
        return replace(self.fair_share.stored(), longest_wait=self.longest_wait)

    def promise(self, now: int) -> Promise:
        return promise_at(self.policy, self.longest_wait, now)

    def need_of(self, request: Request) -> Need:
        matters = request.organisation in self._with_own_pools or request.shape.time_sliced
        key = (request.shape, request.bounds, request.organisation if matters else NOBODY)
        need = self._needs.get(key)
        if need is None:
            need = self._needs[key] = Need(self.estate, *key, self._memory_of)
        return need

    def submit(self, request: Request) -> None:
        """Queues a new order, and learns the job mix from it."""
        self.estate.learner.add(self.enqueue(request).need.arrival)

    def enqueue(self, request: Request) -> Queue:
        need = self.need_of(request)
        key = (
            need,
            request.project,
            request.plan,
            request.limit_s,
            request.reservation,
            request.beyond_commitment,
            request.not_before,
            request.claiming,
            request.front_at,
            request.user,
        )
        queue = self.queues.get(key)
        if queue is None:
            clock = Clock() if request.user is None else self._clocks.setdefault(key[:-1], Clock())
            queue = self.queues[key] = Queue(key, need, self.fair_share.owner(request), clock)
        if request.priority or request.place or queue.places:
            self.prioritised.add(request.project)
            queue.places = queue.places or Places(queue.requests)
            queue.places.add(request)
        elif queue.requests and arrival_order(request) < arrival_order(queue.requests[-1]):
            insort(queue.requests, request, key=arrival_order)
        else:
            queue.requests.append(request)
        if request.last_start_at > queue.clock.last_start_at:
            queue.clock.last_start_at = request.last_start_at
        self._queue_of[request.id] = queue
        self.fair_share.count_order(queue.tenant, 1)
        return queue

    def is_waiting(self, order: int) -> bool:
        return order in self._queue_of

    def withdraw(self, order: int) -> Request:
        queue = self._queue_of.pop(order)
        place = next(place for place, request in enumerate(queue.requests) if request.id == order)
        request = queue.requests.pop(place)
        if queue.places:
            queue.places.forget(request)
        if not queue.requests:
            del self.queues[queue.key]
            queue.clock.queues -= 1
            if not queue.clock.queues and request.user is not None:
                del self._clocks[queue.key[:-1]]
        self.fair_share.count_order(queue.tenant, -1)
        return request

    def occupy(self, work: Running) -> None:
        self.running[work.id] = work
        if work.commitment is not None and work.reservation is None:
            self.committed[work.id] = work
        self.estate.add(work)
        self._count(work, 1)

    def release(self, order: int) -> Running:
        work = self.running.pop(order)
        self.committed.pop(order, None)
        self.estate.remove(work)
        self._count(work, -1)
        return work

    def gpus_of(self, work: Running, model: str | None) -> int:
        """Those of one model, or of all."""
        positions, nodes = self.estate.positions, self.estate.nodes
        return sum(
            len(cards) * share
            for node, cards, share, _ in work.assignments
            if node in positions and model in (None, nodes[positions[node]].model)
        )

    def _count(self, work: Running, sign: int) -> None:
        positions, nodes = self.estate.positions, self.estate.nodes
        by_model: dict[str, int] = {}
        total = 0
        for node, cards, share, _ in work.assignments:
            model = nodes[positions[node]].model if node in positions else ""
            total += (gpus := len(cards) * share)
            by_model[model] = by_model[model] + gpus if model in by_model else gpus
        self.limits.count_work(work, by_model, sign)
        self.fair_share.count_work(work, total, sign)
