import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from django.urls import get_resolver

from accounts.models import Membership
from billing.exports import FILES
from common import slots
from common.slots import Pace, slot_take, turn
from portal.web.concurrency import COSTLY, COSTLY_TO_WRITE, SLOTS_OF_ORGANISATION, SLOTS_OF_PERSON
from tests.builders import make_user
from tests.portal.callers import rest, signed_in

JOB = {"service": "gpu-job", "project": "research/vision", "gpus": 1}
EXPORT = "/api/v1/chargeback/2027-03/lines.csv"


@pytest.fixture
def folder(settings, tmp_path):
    settings.BERTH_HOME = tmp_path  # a pause must not outlast its test
    return Path(settings.BERTH_HOME, "slots")


@pytest.fixture
def take(folder):
    """Takes slots, as requests under way in another process would."""
    with ExitStack() as held:
        yield lambda name, count: [held.enter_context(slot_take(folder, name, 99)) for _ in range(count)]


def quote(user, **fields):
    return rest(user).post("/api/v1/quotes/", JOB | fields)


def is_free(folder, name):
    with slot_take(folder, name, 1) or ExitStack() as slot:
        return not isinstance(slot, ExitStack)


def test_every_costly_route_exists():
    assert not (COSTLY | COSTLY_TO_WRITE) - set(get_resolver().reverse_dict)


def test_past_its_share_an_organisation_is_refused_whoever_asks_and_nobody_else_is(clock, halls, take):
    taken = take(f"organisation-{halls.research.pk}", SLOTS_OF_ORGANISATION)
    newcomer = make_user("newcomer", halls.research.projects.create(slug="new"))
    Membership.objects.create(user=halls.imaging_dev, organisation=halls.research, role="viewer")

    for answer in (quote(halls.vision_dev), quote(newcomer), rest(halls.language_dev).get(EXPORT)):
        assert (answer.status_code, answer.json()["code"]) == (429, "concurrency_limit")
        assert (answer["Retry-After"], answer["Content-Type"]) == ("1", "application/problem+json")
    page = signed_in(halls.vision_dev).get("/costs/")
    assert (page.status_code, page["Retry-After"], "Too much at once" in page.text) == (429, "1", True)

    assert rest(halls.vision_dev).post("/api/v1/orders/", JOB).status_code == 201
    assert rest(halls.vision_dev).get("/api/v1/reservations/").status_code == 200
    assert quote(halls.imaging_dev, project="clinic/imaging").status_code == 200
    taken[0].close()
    assert {quote(halls.vision_dev).status_code for _ in range(SLOTS_OF_ORGANISATION + 1)} == {200}


def test_one_person_leaves_a_slot_to_their_colleagues(clock, halls, take):
    take(f"user-{halls.vision_dev.pk}", SLOTS_OF_PERSON)
    take(f"organisation-{halls.research.pk}", SLOTS_OF_PERSON)
    assert quote(halls.vision_dev).status_code == 429
    assert quote(halls.language_dev, project="research/language").status_code == 200


def test_sweeps_are_paced_by_their_jobs_only_when_they_come_in_parallel(clock, halls, folder, monkeypatch):
    monkeypatch.setattr("portal.web.concurrency.JOBS_A_SECOND", 1)
    api, tenant = rest(halls.vision_dev), f"organisation-{halls.research.pk}"

    def sweep():
        return api.post("/api/v1/sweeps/", JOB | {"variants": [{}] * 3})

    assert [sweep().status_code for _ in range(2)] == [201, 201]
    with closing(Pace(folder, tenant)):
        assert sweep().status_code == 201
    assert (sweep().status_code, sweep()["Retry-After"], quote(halls.vision_dev).status_code) == (
        429,
        "3",
        200,
    )
    clock.shift(3)
    assert sweep().status_code == 201


def test_a_download_keeps_its_slot_until_it_is_closed_but_not_the_turn(clock, halls, folder, monkeypatch):
    # The signal would close the test's connection.
    monkeypatch.setattr("django.core.signals.request_finished.send", lambda **_: None)
    tenant, download = f"organisation-{halls.research.pk}", rest(halls.language_dev).get(EXPORT)
    next(iter(download))
    assert not is_free(folder, tenant)
    with open(folder / f"{tenant}.turn") as file:
        assert slots._try_lock(file)
    download.close()
    assert is_free(folder, tenant)


def test_a_download_of_many_short_rows_waits_for_few_turns(clock, halls, folder, monkeypatch):
    rows, turns = [f"{number:99}\n" for number in range(2000)], []
    monkeypatch.setitem(FILES, "lines", lambda *_: iter(rows))
    monkeypatch.setattr("portal.web.concurrency.turn", lambda *whose: turns.append(whose) or turn(*whose))
    pieces = list(rest(halls.language_dev).get(EXPORT))
    assert b"".join(pieces).decode() == "".join(rows)
    assert len(pieces[0]) == 100
    assert max(map(len, pieces)) < 70_000
    assert len(turns) < 10


def test_a_request_that_fails_gives_its_slot_back(clock, halls, folder, monkeypatch):
    monkeypatch.setattr("portal.orders.api.quotes.quote_make", lambda **_: 1 / 0)
    api = rest(halls.vision_dev)
    api.raise_request_exception = False
    assert api.post("/api/v1/quotes/", JOB).status_code == 500
    assert is_free(folder, f"organisation-{halls.research.pk}")


def test_a_killed_process_gives_its_slot_back(tmp_path):
    program = "import pathlib, sys; from common.slots import slot_take\n"
    program += "slot = slot_take(pathlib.Path(sys.argv[1]), 'a', 1); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(slots.__file__).parents[1]}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes) as other:
        other.stdout.readline()
        assert not is_free(tmp_path, "a")
        other.kill()
    assert is_free(tmp_path, "a")


def test_only_a_turn_that_had_to_wait_rests(tmp_path, monkeypatch):
    story, is_waiting, try_lock = [], threading.Event(), slots._try_lock
    monkeypatch.setattr(slots.time, "sleep", lambda seconds: story.append("rest" if seconds else "none"))
    monkeypatch.setattr(slots, "_try_lock", lambda file: try_lock(file) or is_waiting.set())

    def work(name):
        with turn(tmp_path, "a"):
            story.append(name)

    with turn(tmp_path, "a"):
        (second := threading.Thread(target=work, args=["second"])).start()
        assert is_waiting.wait(60)
        story.append("first")
    second.join()
    work("third")
    assert story == ["first", "rest", "second", "third"]
