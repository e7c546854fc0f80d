"""What the demo's tenants did in the last month, and what they are doing now."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from django.utils import timezone

from accounts.models import Project, User
from billing.accrual import metering_catch_up
from catalogue.models import GpuModel, Site
from portal.demo.stage import Stage
from scheduling.chains.templates import chain_template_save
from scheduling.inventory.reports import nodes_record
from scheduling.limits.quota_requests import request_create
from scheduling.models import Node, Quota, Reservation
from scheduling.operations import equipment
from scheduling.orders.actions import order_cancel, order_pause
from scheduling.reservations.booking import reservation_book
from scheduling.reservations.contracts import commitment_request
from scheduling.reservations.maintenance import maintenance_schedule
from scheduling.reservations.request import ReservationRequest
from scheduling.schedules.managing import schedule_create

DAYS = 31
DAY, HOUR, MINUTE = timedelta(days=1), timedelta(hours=1), timedelta(minutes=1)
H100, H200, A100, L40S = "H100-80GB", "H200-141GB", "A100-80GB", "L40S"
JOBS_A_DAY = 3
# Well formed, and the half of no private key.
SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA demo"


class Habit(NamedTuple):
    project: str
    name: str
    gpu_model: str
    gpus: int
    hours: int
    replicas: int = 1
    plan: str = "on-demand"


HABITS = (
    Habit("research/language", "pretrain-7b", H100, 8, 60, replicas=2, plan="committed"),
    Habit("research/vision", "detector-finetune", H100, 4, 22),
    Habit("products/speech", "transcriber", A100, 4, 30),
    Habit("clinic/imaging", "mri-segmentation", A100, 2, 18),
    Habit("research/vision", "augmentation-search", L40S, 2, 26, plan="preemptible"),
    Habit("research/robotics", "grasping-policy", L40S, 4, 20),
    Habit("research/language", "long-context", H200, 8, 28),
    Habit("products/search", "reranker", H100, 8, 14),
    Habit("research/vision", "video-encoder", H100, 8, 24),
)


def script(stage: Stage) -> None:
    now = stage.until
    stage.at(now - DAYS * DAY, partial(_open_shop, stage))
    for day in range(DAYS - 3):
        moment = now - (DAYS - 1 - day) * DAY + stage.random.randrange(-300, 0) * MINUTE
        stage.at(moment, partial(_working_day, stage, day))
    stage.at(now - 20 * DAY, partial(_past_reservations, stage))
    stage.at(now - 2 * DAY + 3 * HOUR, partial(_yesterday, stage))
    stage.at(now - 5 * HOUR, partial(_today, stage))
    stage.at(now - 25 * MINUTE, partial(_just_now, stage))
    stage.at(now - 12 * MINUTE, partial(_for_the_operator, stage))
    stage.at(now - 2 * MINUTE, partial(_a_weekly_pipeline, stage))
    stage.at(now - MINUTE, stage.schedule)


def _open_shop(stage: Stage) -> None:
    stage.order(
        "products/search", "inference", name="embeddings", plan="committed", gpu_model=L40S, replicas=3
    )
    stage.order("research/vision", "volume", name="image-sets", site="hall-b", storage_gib=4000)
    stage.order("clinic/imaging", "volume", name="scans", storage_gib=1500)
    stage.order("products/search", "network", name="serving", site="hall-a")
    stage.schedule()


def _working_day(stage: Stage, day: int) -> None:
    for number in range(day * JOBS_A_DAY, (day + 1) * JOBS_A_DAY):
        habit, fails = HABITS[number % len(HABITS)], number % 13 == 7
        fields = habit._asdict() | {
            "name": f"{habit.name}-{number // len(HABITS) + 1}",
            "hours": habit.hours * stage.random.uniform(*(0.02, 0.2) if fails else (0.6, 1.15)),
            "time_limit_s": habit.hours * 5400,
            "command": ["python", "train.py", f"--config={habit.name}.yaml"],
            "cost_tags": {"experiment": habit.name},
        }
        stage.order(service="gpu-job", exit_code=int(fails), **fields)
    stage.schedule()
    if day % 4 == 0:
        metering_catch_up()


def _book(stage: Stage, project: str, starts_at: datetime, hours: int, **fields: Any) -> Reservation:
    starts_at = starts_at.replace(minute=0, second=0, microsecond=0)
    request = ReservationRequest(
        project=project, starts_at=starts_at, ends_at=starts_at + hours * HOUR, **fields
    )
    return reservation_book(actor=stage.users[project], request=request)[0]


def _past_reservations(stage: Stage) -> None:
    now, cards = timezone.now(), {"site": "hall-b", "gpu_model": H100, "gpus": 8}
    used = _book(stage, "products/speech", now + 4 * DAY, 24, name="release-training", **cards)
    missed = _book(stage, "research/vision", now + 9 * DAY, 4, name="benchmark-day", **cards)

    def train() -> None:
        stage.order("products/speech", "gpu-job", name="release", reservation=used.pk, gpus=8, hours=21)
        stage.schedule()

    stage.at(used.starts_at + MINUTE, train)
    stage.at(used.ends_at, stage.schedule)
    stage.at(missed.starts_at + 31 * MINUTE, stage.schedule)


def _job(stage: Stage, project: str, name: str, hours: int, **fields: Any) -> None:
    """One that the simulated pool will end, since it outlasts the story."""
    command = ["sleep", str(hours * 3600)]
    stage.order(project, "gpu-job", name=name, command=command, time_limit_s=hours * 4500, **fields)


def _yesterday(stage: Stage) -> None:
    stage.order("products/speech", "workspace", name="pipelines", gpu_model=A100, gpus=2)
    stage.order("research/robotics", "vm", name="simulator", size="small", ssh_key=SSH_KEY)
    stage.order("clinic/imaging", "inference", name="triage", gpu_model=A100)
    paused = stage.order("research/language", "notebook", name="tokeniser", gpu_model=L40S)
    dropped = stage.order("research/vision", "container", name="labelling-tool", gpu_model=L40S, ports=[8080])
    _job(stage, "research/language", "long-context-final", 120, gpu_model=H200, gpus=8)
    _job(stage, "research/vision", "video-encoder-final", 72, gpu_model=H100, gpus=8)
    stage.schedule()

    def go_home() -> None:
        order_pause(actor=stage.users["research/language"], order=paused)
        order_cancel(actor=stage.users["research/vision"], order=dropped)
        stage.schedule()

    stage.at(timezone.now() + 7 * HOUR, go_home)


def _today(stage: Stage) -> None:
    _job(stage, "research/language", "pretrain-13b", 96, plan="committed", gpu_model=H100, gpus=8, replicas=2)
    _job(stage, "research/robotics", "walking-policy", 30, gpu_model=L40S, gpus=4)
    _job(stage, "products/speech", "voice-sweep", 20, plan="preemptible", gpu_model=A100, gpus=4)
    _job(stage, "products/search", "reranker-large", 40, gpu_model=H200, gpus=8)
    _job(stage, "clinic/imaging", "ct-screening", 16, gpu_model=A100, gpus=4)
    _job(stage, "products/speech", "distillation", 36, gpu_model=H100, gpus=8)
    _job(stage, "research/language", "ablations", 48, plan="preemptible", gpu_model=H100, gpus=4, replicas=2)
    stage.order("research/vision", "notebook", name="loss-curves", gpu_model=A100, mig_profile="1g.10gb")
    stage.order("research/language", "notebook", name="prompt-lab", gpu_model=A100, mig_profile="3g.40gb")
    stage.order("research/vision", "notebook", name="error-analysis", gpu_model=A100, mig_profile="2g.20gb")
    stage.order("products/search", "notebook", name="query-logs", gpu_model=L40S, gpus=0.5)
    stage.order("products/speech", "container", name="audio-server", gpu_model=L40S, ports=[8080])
    stage.schedule()


def _just_now(stage: Stage) -> None:
    """Leaves something waiting for each of capacity, a quota and an operator."""
    _job(stage, "research/language", "mixture-of-experts", 24, gpu_model=H200, gpus=8, replicas=2)
    _job(stage, "research/robotics", "walking-policy-2", 12, gpu_model=L40S, gpus=4)
    stage.order("research/language", "machine", name="kernel-profiling", gpu_model=A100, ssh_key=SSH_KEY)
    stage.schedule()
    morning = timezone.now().replace(hour=8, minute=0, second=0, microsecond=0)
    _book(
        stage,
        "research/vision",
        morning + 5 * DAY,
        48,
        name="paper-deadline",
        site="hall-b",
        gpu_model=H100,
        gpus=8,
    )
    weekly = {"repeat": "weekly", "occurrences": 4, "time_zone": "UTC"}
    _book(
        stage,
        "products/speech",
        morning + 2 * DAY,
        10,
        name="retraining",
        site="hall-c",
        gpu_model=A100,
        gpus=8,
        **weekly,
    )


def _a_weekly_pipeline(stage: Stage) -> None:
    user, work = stage.users["research/vision"], {"command": ["sleep", "20"]}
    steps = [
        {"name": "prepare", "gpus": 0, "outputs": ["data"], **work},
        {"name": "train", "gpus": 2, "outputs": ["model"], **work},
        {"name": "baseline", "after": ["prepare"], "outputs": ["model"], **work},
        {"name": "compare", "after": ["train", "baseline"], **work},
    ]
    body = {"service": "gpu-job", "project": "research/vision", "time_limit_s": 3600, "steps": steps}
    template = chain_template_save(user=user, name="retrain", body=body)
    schedule_create(user=user, template=template, cron="30 2 * * SAT", time_zone="Europe/Berlin")


def _for_the_operator(stage: Stage) -> None:
    operator = User.objects.get(username="operator")
    morning = timezone.now().replace(hour=8, minute=0, second=0, microsecond=0)
    request_create(
        user=stage.users["research/robotics"],
        quota=Quota.objects.get(project__slug="robotics"),
        amount=16,
        reason="Two walking policies have to train side by side until the field trial.",
        until=morning + 21 * DAY,
    )
    commitment_request(
        user=stage.users["products/search"],
        project=Project.objects.at_path("products/search").get(),
        site=Site.objects.get(slug="hall-c"),
        gpu_model=GpuModel.objects.get(name=A100),
        gpus=4,
        starts_at=morning + 35 * DAY,
        ends_at=morning + 400 * DAY,
        slug="search-ranking",
    )
    _fail_an_idle_card("a-06", "Xid 79: the GPU has fallen off the bus.")
    maintenance_schedule(
        actor=operator,
        nodes=Node.objects.filter(rack="b2"),
        starts_at=morning + 12 * DAY,
        ends_at=morning + 12 * DAY + 4 * HOUR,
        reason="Driver upgrade",
    )
    equipment.equipment_operate(
        actor=operator, operation=equipment.DRAIN, targets=Node.objects.filter(name="c-14")
    )


def _fail_an_idle_card(name: str, fault: str) -> None:
    node = Node.objects.get(name=name)
    report = equipment.node_report(node)
    cards = (*report.cards[:-1], replace(report.cards[-1], fault=fault))
    nodes_record(pool=node.pool, reports=[replace(report, cards=cards)])
