import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from berth_client import HoldFields, OrderFields
from berth_client.cli import main
from berth_client.config import login_path
from portal.orders.api.input import OrderInput
from portal.reservations.serializers import ReservationInput
from scheduling.models import Order, Reservation
from scheduling.orders.evidence import Cause, Ending, Observation
from scheduling.orders.observing import observation_record
from scheduling.storage.objects import object_write
from tests.builders import make_service, settle
from tests.scheduling.reports.asking import job
from tests.scheduling.reservations.holds import HOUR, at, book

pytestmark = pytest.mark.usefixtures("meanwhile")


def end_with(code):
    return lambda: observation_record(
        Observation(
            Order.objects.first().placement_id, ending=Ending(at(0), Cause.EXIT, exit_code=code), gone=True
        )
    )


def nothing():
    pass


def test_the_typed_fields_are_the_portals():
    assert set(OrderFields.__annotations__) == set(OrderInput().fields)
    assert set(HoldFields.__annotations__) == set(ReservationInput().fields)


def test_run_passes_arguments_to_the_entry_point_and_mounts_a_file_system(berthctl, halls):
    halls.pool_b.mounts = {"datasets": {"path": "/srv/datasets", "access": "read-only"}}
    halls.pool_b.save()
    berthctl("run --mount /data=datasets --args -- --model m")
    order = Order.objects.get()
    assert (order.command, order.args, order.mounts) == ([], ["--model", "m"], {"/data": "datasets"})
    assert "--model m" in berthctl(f"get {order.pk}").stdout


def test_run_sends_its_options_and_leaves_the_jobs_own_alone(berthctl):
    options = "--gpus 4 --time 1h30m -m h100-80gb -e A=b=c --tag team=x --set topology=required"

    assert "is queued: http" in berthctl(f"run {options} python train.py --gpus 8 'a b'").stdout

    order = Order.objects.get()
    assert (order.gpus, order.time_limit_s, order.gpu_model.name, order.topology) == (
        4000,
        5400,
        "H100-80GB",
        "required",
    )
    assert (order.command, order.env) == (["python", "train.py", "--gpus", "8", "a b"], {"A": "b=c"})
    assert order.cost_tags == {"team": "x"}


@pytest.mark.parametrize(
    ("options", "steps", "status"),
    [("sleep 3", [], 0), ("train", [nothing, end_with(7)], 7), ("--time 2s train", [], 124)],
)
def test_run_wait_exits_with_the_jobs_code(berthctl, meanwhile, options, steps, status):
    meanwhile += steps

    result = berthctl(f"run --wait --json {options}", status)

    assert json.loads(result.stdout)["ended_at"]
    assert "running in a-l40s at hall-a (simulated)" in result.stderr


def test_waiting_says_why_and_until_when_and_ctrl_c_leaves_the_order(berthctl, meanwhile, halls, zone):
    def interrupt():
        raise KeyboardInterrupt

    zone("Asia/Tokyo")
    settle(halls.order(halls.imaging, gpus=4, replicas=2, time_limit_s=HOUR))
    meanwhile += [nothing, interrupt]

    progress = berthctl("run --wait --model L40S", 130).stderr

    order = Order.objects.first()
    assert "Start: in 59m59s (2027-03-01 18:00)" in progress
    assert f"`berthctl cancel {order.pk}`" in progress
    assert "Number 1 in the queue" in berthctl(f"why {order.pk}").stdout
    assert "still queued" in berthctl(f"wait --timeout 3s {order.pk}", 1).stderr


def test_storage_is_shown_and_deleted(berthctl, mistake, halls):
    order = halls.order()
    object_write(project=halls.vision, kind="result", order=order, pieces=[bytes(2048)])
    assert berthctl("storage").stdout.startswith("2.0 KiB of 100.0 GiB is used. Each is kept for 90 days")
    assert "live order" in mistake(f"storage rm results {order.pk}")
    assert "--all" in mistake("storage rm results", 2)
    berthctl(f"cancel {order.pk}")
    assert berthctl(f"storage -p research/vision rm results {order.pk}").stdout == "Deleted 2.0 KiB.\n"
    assert json.loads(berthctl("storage --json").stdout)["items"] == []


def test_ls_has_live_and_lately_ended_orders_as_plain_text(berthctl, halls, clock):
    old = halls.order()
    berthctl(f"cancel {old.pk}")
    clock.shift(25 * HOUR)
    ended, live, _ = halls.order(), halls.order(name="two words"), halls.order(halls.imaging)
    Order.objects.filter(pk=live.pk).update(name="a\x1b[2J\nb")
    assert f"order {live.pk + 1}: There is no such" in berthctl(f"cancel {live.pk + 1} {ended.pk}", 1).stderr

    assert [row["id"] for row in json.loads(berthctl("ls --json").stdout)] == [live.pk, ended.pk]
    assert berthctl("ls -q --all --mine").stdout.split() == [str(row.pk) for row in (live, ended, old)]
    assert berthctl("ls -q --all -L 1").stdout == f"{live.pk}\n"
    heading, first, second = berthctl("ls").stdout.splitlines()
    assert heading.index("STATE") == first.index("queued") == second.index("cancelled")
    assert "a [2J b" in first


def test_a_quotes_alternatives_are_options_that_run_takes(berthctl, halls):
    settle(halls.order(halls.imaging, gpus=4, replicas=2, time_limit_s=HOUR))

    _, asked, other, *_ = berthctl("quote --gpus 4 --model L40S --time 2h").stdout.splitlines()

    assert asked.split()[-7:-2] == ["on-demand", "7.80", "15.60", "in", "1h"]
    assert other.split()[-3:] == ["14.40", "28.80", "now"]
    berthctl(f"run --wait --gpus 4 --model L40S {other.partition('  ')[0]} sleep 1")
    assert Order.objects.first().placement.gpu_model == halls.h100


def test_several_models_are_quoted_each_by_itself_and_replace_a_files_model(berthctl, halls, tmp_path):
    settle(halls.order(halls.imaging, gpus=4, replicas=2, time_limit_s=HOUR))
    (file := tmp_path / "job.yaml").write_text("gpu_models: [L40S, H100-80GB]\ngpus: 4\ntime_limit: 2h\n")

    *_, cheap, dear = berthctl(f"quote -f {file}").stdout.splitlines()
    assert cheap.split()[:6] == ["L40S", "hall-a", "7.80", "15.60", "in", "1h"]
    assert dear.split() == ["H100-80GB", "hall-b", "14.40", "28.80", "now"]
    assert "never: " in berthctl("quote --gpus 8 --model L40S,H100-80GB").stdout.splitlines()[-1]

    berthctl(f"run -f {file} --model L40S")
    assert Order.objects.first().model_names == ("L40S",)
    berthctl("run --model 'l40s, H100-80GB'")
    assert Order.objects.first().model_names == ("H100-80GB", "L40S")
    assert "1 H100-80GB,L40S" in berthctl("ls").stdout


def test_a_report_is_shown_saved_and_run_by_its_name(berthctl, halls, clock):
    job(halls, clock, 3600, cost_tags={"grant": "g-17"})
    header, row, total = map(
        str.split, berthctl("report --by user,tag:grant --from 2027-03-01").stdout.splitlines()
    )
    assert (header[:2], total[2]) == (["USER,TAG:GRANT", "USD"], "2027-03-01..2027-03-01")
    assert row == ["vision-dev,", "g-17", "3.60", "-", "1.0", "-", "-", "1.0", "0s", "0s", "0", "0", "-"]

    berthctl("reports save mine --by user --where tag:grant=g-17 --where site=hall-b")
    assert berthctl("reports save mine --mail weekly").stdout == "Saved mine. It is sent weekly.\n"
    assert "tag:grant=g-17 site=hall-b" in berthctl("reports ls").stdout
    assert "2027-03-01,2027-03-31,vision-dev,3.60," in berthctl("report mine --csv").stdout
    assert json.loads(berthctl("report mine --period last-month --json").stdout)["results"] == []
    berthctl("reports rm mine")
    assert json.loads(berthctl("reports ls --json").stdout) == []


def test_quota_and_cost(berthctl, halls, clock):
    (order,) = settle(halls.order(gpu_model="H100-80GB", gpus=4))
    clock.shift(HOUR)

    assert berthctl("quota").stdout.splitlines()[-1].split() == [
        "research/vision",
        "H100-80GB",
        "16",
        "4",
        "0",
        "12",
    ]
    assert json.loads(berthctl(f"cost --json {order.pk}").stdout)["total"] == "14.40"
    assert ["research/vision", "4.00", "14.40"] in [
        row.split() for row in berthctl("cost").stdout.splitlines()
    ]
    assert "14.40" in berthctl(f"get {order.pk}").stdout


def test_a_refused_export_leaves_the_earlier_file(berthctl, mistake, halls, log_in, tmp_path):
    file = tmp_path / "out" / "march.csv"
    file.parent.mkdir()
    file.write_text("earlier")
    assert "for finance" in mistake(f"export 2027-03 -o {file}")
    assert [path.read_text() for path in file.parent.iterdir()] == ["earlier"]

    log_in(halls.finance)
    berthctl(f"export 2027-03 -o {file}")

    assert file.read_bytes() == berthctl("export 2027-03").stdout_bytes
    assert "period,organisation" in file.read_text()


def test_a_series_is_reserved_in_local_time_then_extended_and_cancelled(berthctl, zone):
    zone("Europe/Berlin")

    berthctl("reserve -g 2 -m L40S --start '2027-03-22 09:00' --until 11:00 --repeat weekly --occurrences 2")

    first, second = Reservation.objects.all()
    assert (first.starts_at, second.starts_at.hour) == (datetime(2027, 3, 22, 8, tzinfo=UTC), 7)
    assert "rises by 5.85 USD" in berthctl(f"extend {first.pk} --by 90m --dry-run").stdout
    assert "2027-03-22 09:00 to 2027-03-22 12:30" in berthctl(f"extend {first.pk} --by 90m").stdout
    assert berthctl("reservations").stdout.count(" 09:00 ") == 2
    berthctl(f"unreserve {first.pk} --later-too")
    assert berthctl("reservations --json").stdout == "[]\n"


def test_the_earliest_window_is_shown_or_booked(berthctl, mistake, halls):
    book(halls, 0, 6, gpus=16, project=halls.language)
    assert "earliest window that fits" in mistake("reserve -g 16 --start now --for 8h")

    assert (
        json.loads(berthctl("reserve -g 16 --for 8h --dry-run --json").stdout)["starts_at"]
        == "2027-03-01T14:00:00Z"
    )
    assert Reservation.objects.count() == 1
    assert Reservation.objects.get(
        pk=berthctl("reserve -q -g 16 --for 8h --earliest").stdout
    ).starts_at == at(6)


def test_api_pages_and_posts(berthctl, halls):
    for _ in range(3):
        berthctl("api orders/ -F service=gpu-job -F project=research/vision -F 'command=[\"a\"]'")

    rows = json.loads(berthctl("api --paginate '/api/v1/orders/?limit=2&state=queued'").stdout)

    assert [row["command"] for row in rows] == [["a"]] * 3


def test_a_login_is_private_and_its_token_goes_to_no_other_portal(berthctl, mistake, monkeypatch):
    token = os.environ["BERTH_TOKEN"]
    monkeypatch.delenv("BERTH_TOKEN")
    monkeypatch.delenv("BERTH_URL")
    assert "berthctl login URL" in mistake("ls")
    assert "unknown or was revoked" in mistake("login http://localhost", stdin="berth_wrong\n")
    assert "no project vision" in mistake("login http://localhost -p vision", stdin=token)

    berthctl("login http://localhost/api/v1/ -p research/vision", stdin=f"{token}\r\n")

    assert login_path().stat().st_mode & 0o777 == 0o600
    assert "member of research/vision" in berthctl("whoami").stdout
    with monkeypatch.context() as patch:
        patch.setenv("BERTH_URL", "http://127.0.0.1")
        assert "no token for http://127.0.0.1" in mistake("ls")
    login_path().write_text("{")
    assert "cannot be read" in mistake("ls")
    berthctl("logout")
    assert "No portal is set" in mistake("ls")


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("run --model H100-08GB", 1, "no GPU model called H100-08GB. Did you mean H100-80GB"),
        ("reserve -g 1 -m L4OS --start now --for 1h", 1, "Did you mean L40S"),
        ("run --gpus 3", 1, "gpus: GPU job comes with 1, 2, 4, 8"),
        ("run --gpus nan", 1, "gpus"),
        ("run --set gpu=1", 1, "Did you mean gpus"),
        ("run --time 90", 2, "Write it as 90m"),
        ("run --gpu 1", 2, "--gpus"),
        ("run --env A", 2, "NAME=VALUE"),
        ("run -f missing.yaml", 2, "No such file"),
        ("run --idempotency-key é", 1, "ASCII"),
        ("why seven", 2, "not an id"),
        ("get 999999", 1, "no such object"),
        ("logs 1 --attempt 0", 2, "number from 1"),
        ("logs 1 --replica 1 --all-replicas", 2, "not both"),
        ("ls --state done", 1, "state"),
        ("reserve -g 1 --start now", 2, "--for or --until"),
        ("reserve -g 1 --start 9999-12-25 --for 9d", 2, "end is not valid"),
        ("export march", 1, "finance"),
        ("export 2027-03 -o /missing/folder/x.csv", 1, "No such file"),
        ("api nowhere/", 1, "no such route"),
        ("api --paginate me/", 1, "not a list"),
        ("sbatch", 2, "berthctl --help"),
    ],
)
def test_a_mistake_gets_one_line(mistake, line, status, words):
    assert words in mistake(line, status)
    assert not Order.objects.exists()


def test_an_expired_token_says_where_to_get_another(mistake, log_in, halls, clock):
    log_in(halls.vision_dev, days=1)
    clock.shift(25 * HOUR)
    assert "expired on 2027-03-02. Create one at http://localhost/tokens/" in mistake("ls")


def test_a_default_is_taken_only_when_there_is_no_choice(mistake, log_in, halls):
    make_service("big-job", halls.research)
    assert "(--service): one of big-job, gpu-job" in mistake("run")
    log_in(halls.operator)
    assert "(--project): one of research/vision, " in mistake("run")


def test_completion_offers_commands_and_the_portals_names(berthctl):
    def complete(line):
        words = {
            "COMP_WORDS": line,
            "COMP_CWORD": str(len(line.split()) - 1),
            "_BERTHCTL_COMPLETE": "bash_complete",
        }
        return CliRunner().invoke(main, env=words).stdout.split()

    assert complete("berthctl quo") == ["plain,quota", "plain,quote"]
    assert complete("berthctl run --model H") == ["plain,H100-80GB"]
    assert all("_BERTHCTL_COMPLETE" in berthctl(f"completion {shell}").stdout for shell in ("zsh", "fish"))


def test_help_loads_nothing_slow():
    program = "import sys, berth_client.cli; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"httpx", "yaml", "tzlocal", "django"} & set(modules.split())
