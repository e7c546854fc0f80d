"""Files with steps, `--after`, `--not-before` and schedules, through berthctl."""

import json
import re

import pytest

from berth_client import StepFields
from portal.orders.api.chains import StepInput
from scheduling.models import Chain, Order, OrderTemplate, Schedule
from scheduling.schedules.running import schedules_run
from tests.builders import set_price
from tests.services.programs import CHECKOUT

STEPS = """\
name: pipeline
time_limit: 1h
steps:
  - name: prepare
    gpus: 0
    command: sleep 1
    outputs: [data]
  - name: train
    after: prepare
    time_limit: 5s
    command: sleep 9
"""


def test_a_step_has_the_fields_that_the_portal_takes():
    assert set(StepFields.__annotations__) == set(StepInput().fields)


def test_a_file_with_steps_is_quoted_run_and_run_again_once_it_is_repaired(berthctl, meanwhile):
    set_price("0.05", meter="cpu")
    assert "At most 0.41 USD. End: in 1h" in berthctl("quote -f -", stdin=STEPS).stdout
    failed = berthctl("run --wait -f -", status=124, stdin=STEPS)
    chain = Chain.objects.get()
    assert f"`berthctl chains rerun {chain.pk}` goes on from train." in failed.stderr
    assert re.search(r"train +prepare +\d+ +expired +time_limit", berthctl(f"chains get {chain.pk}").stdout)
    again = berthctl(f"chains rerun {chain.pk} --wait --json -f -", stdin=STEPS.replace("5s", "1m"))
    assert (json.loads(again.stdout)["state"], Order.objects.count()) == ("succeeded", 3)
    berthctl(f"chains rerun {chain.pk} --from prepare")
    assert berthctl(f"chains cancel {chain.pk}").stdout == f"Chain {chain.pk} is cancelled.\n"
    assert "pipeline" in berthctl("chains ls --state cancelled").stdout


def test_the_manuals_files_are_quoted(berthctl, meanwhile, tmp_path):
    set_price("0.05", meter="cpu")
    manual = (CHECKOUT / "docs/customers/chains.md").read_text()
    files = re.findall(r"^```yaml\n(.*?)^```", manual, re.M | re.S)
    assert files
    for text in files:
        (tmp_path / "chain.yaml").write_text(text)
        assert json.loads(berthctl(f"quote --json -f {tmp_path}/chain.yaml").stdout)["estimated_end"]


def test_an_order_follows_others_and_a_time(berthctl, meanwhile, zone):
    zone("Europe/Berlin")
    first = berthctl("run -q").stdout.strip()
    sweep = re.search(r"--after (\S+)`", berthctl("run -f -", stdin="variants: [{name: a}]").stderr)[1]
    made = json.loads(berthctl(f"run --json --after {first},{sweep} --not-before 22:00").stdout)
    assert (made["after"], made["not_before"]) == ([int(first), sweep], "2027-03-01T21:00:00Z")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("steps:\n  - name: a\n    gpu: 1\n", "line 3: an order has no field 'gpu'. Did you mean gpus?"),
        ("steps:\n  - name: a\n  - python b.py\n", "line 3: a step is not a set of fields."),
        ("steps:\n  a: {gpus: 1}\n", "line 1: steps has the wrong form."),
        ("steps:\n  - {name: a, time_limit: 5}\n", "line 2: '5' is not a duration."),
        ("variants: [{name: a}]\nsteps: [{name: a}]\n", "give `variants` to the step"),
        ("steps:\n  - {name: a, after: b}\n  - {name: b}\n", "wait for each other: a → b → a"),
    ],
)
def test_a_mistake_in_a_step_is_named(mistake, meanwhile, text, said):
    assert said in mistake("run -f -", stdin=text)


def test_a_schedule_from_its_creation_to_its_deletion(berthctl, mistake, meanwhile, clock, zone):
    zone("Europe/Berlin")
    assert "Bad hour" in mistake("schedules create nightly --cron '0 24 * * *' -f -", stdin="gpus: 2")
    assert not OrderTemplate.objects.exists()
    made = berthctl("schedules create nightly --cron '0 10 * * *' -f -", stdin="gpus: 2").stdout
    pk = Schedule.objects.get().pk
    assert made == f"Schedule {pk} (nightly): At 10:00 every day, Europe/Berlin. Next: 2027-03-01 10:00.\n"
    berthctl(f"schedules update {pk} --overlap -f -", stdin="gpus: 4")
    clock.shift(3600)
    schedules_run()
    assert (Order.objects.get().gpus, Schedule.objects.get().overlap) == (4000, True)
    assert re.search(r"2027-03-01 10:00 +ordered", berthctl(f"schedules get {pk}").stdout)
    assert "paused by vision-dev" in berthctl(f"schedules pause {pk}").stdout
    assert "paused" in berthctl("schedules ls").stdout
    assert "Next: 2027-03-02" in berthctl(f"schedules resume {pk}").stdout
    berthctl(f"schedules rm {pk}")
    assert berthctl("schedules create again -q --cron @daily --template nightly").stdout.strip().isdecimal()
