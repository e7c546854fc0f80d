import pytest

HEADER = "JobID|Account|Submit|Start|End|Elapsed|Timelimit|AllocTRES|State"
NODE = "cpu=32,gres/gpu:a100=8,gres/gpu=8,mem=256G,node=1"


@pytest.fixture
def sacct():
    """Four one-hour jobs of a whole node each, submitted together, which Slurm ran in turn. And a step."""
    rows = [
        f"{n}|{account}|2026-03-02T08:00:00|2026-03-02T{8 + n:02}:00:00|2026-03-02T{9 + n:02}:00:00"
        f"|01:00:00|01:00:00|{NODE}|COMPLETED"
        for n, account in enumerate(["physics", "<b>chemistry</b>"] * 2)
    ]
    return "\n".join([HEADER, *rows, rows[0].replace("0|", "0.batch|", 1)]).encode()
