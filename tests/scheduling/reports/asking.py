"""Short ways to ask for a report, and to give a run telemetry."""

from billing.months import to_seconds
from scheduling.models import GpuUse
from scheduling.reports.questions import question_of
from scheduling.reports.report import Report
from tests.builders import settle


def report(user, **asked):
    return Report(user, question_of(**asked))


def figures(user, **asked):
    return {",".join(group.keys): group.figures for group in report(user, **asked).groups}


def amounts(user, **asked):
    return {key: each.amount for key, each in figures(user, **asked).items()}


def job(halls, clock, seconds, project=None, **fields):
    """Runs an H100 job to its end."""
    (order,) = settle(halls.order(project, gpu_model="H100-80GB", command=["sleep", str(seconds)], **fields))
    clock.shift(seconds)
    settle(order)
    return order


def measure(order, hours, busy, watts=0):
    """Its first hours, in which its cards were this busy."""
    run, gpu_s = order.placement, 3600 * order.total_gpus / 1000
    GpuUse.objects.bulk_create(
        GpuUse(
            placement=run,
            project=order.project,
            pool=run.pool,
            step_s=3600,
            start_s=to_seconds(run.started_at) + hour * 3600,
            measured_gpu_s=gpu_s,
            busy_gpu_s=gpu_s * busy,
            energy_j=gpu_s * watts,
        )
        for hour in range(hours)
    )
