"""What the checks compare: what customers were told, and what the database and the bucket hold."""

import gzip
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import boto3

from benchmarks.rig import Rig
from tests.services.control_plane import Json
from tests.services.s3 import KEY, S3, SECRET

# The clock is stepped, so the order in which devices were taken and given back needs a record of its own.
JOURNAL = """
CREATE TABLE journal (step bigserial PRIMARY KEY, placement bigint, sign int);
CREATE FUNCTION journal_add() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO journal (placement, sign) VALUES (NEW.id, TG_ARGV[0]::int); RETURN NULL;
END $$;
CREATE TRIGGER taken AFTER INSERT ON scheduling_placement FOR EACH ROW EXECUTE FUNCTION journal_add(1);
CREATE TRIGGER given_back AFTER UPDATE ON scheduling_placement FOR EACH ROW
    WHEN (OLD.released_at IS NULL AND NEW.released_at IS NOT NULL) EXECUTE FUNCTION journal_add('-1');
"""
STEPS = """SELECT sign, assignments, organisation_id, project_id FROM journal
JOIN scheduling_placement run ON run.id = placement JOIN scheduling_order o ON o.id = run.order_id
JOIN accounts_project project ON project.id = project_id ORDER BY step"""
RUNS = """SELECT run.id, assignments, floor(extract(epoch FROM run.started_at))::bigint,
floor(extract(epoch FROM run.ended_at))::bigint, outcome, order_id,
CASE WHEN time_limit_s IS NOT NULL THEN round(extract(epoch FROM due_at - run.started_at))::bigint END
FROM scheduling_placement run JOIN scheduling_order o ON o.id = run.order_id ORDER BY run.id"""
STANDING_LINES = """SELECT placement_id, start_s, end_s, quantity FROM billing_ledgerline line WHERE NOT is_reversal
AND NOT EXISTS (SELECT FROM billing_ledgerline WHERE is_reversal AND cause_id = line.id)"""
LOG_CHUNKS = """SELECT placement_id, replica, key FROM scheduling_logchunk chunk
JOIN scheduling_log log ON log.id = log_id JOIN scheduling_storedobject stored ON stored.id = stored_id
WHERE state = 'kept' ORDER BY log_id, chunk.end"""

Logs = dict[tuple[int, int], list[bytes]]  # lines, by run or attempt, and replica


class Step(NamedTuple):
    sign: int
    assignments: list[Json]
    organisation: int
    project: int


class Run(NamedTuple):
    id: int
    assignments: list[Json]
    start_s: int | None
    end_s: int | None
    outcome: str
    order: int = 0
    limit_s: int | None = None  # from its start to when it was due to be stopped


@dataclass
class Schedule:
    orders: int  # of each firing
    first: datetime
    next_at: datetime  # as it last said: every minute before this is owed


@dataclass
class Told:
    """All by order."""

    accepted: set[int] = field(default_factory=set)
    cancelled: set[int] = field(default_factory=set)
    may_expire: set[int] = field(default_factory=set)  # unless it was extended
    extended: dict[int, int] = field(default_factory=dict)  # the limit that was acknowledged
    follows: dict[int, list[int]] = field(default_factory=dict)
    uploads: dict[int, bytes] = field(default_factory=dict)
    downloads: dict[int, dict[str, bytes]] = field(default_factory=dict)
    followed: dict[int, Logs] = field(default_factory=dict)
    shells: dict[int, bool] = field(default_factory=dict)  # whether all that was sent came back
    schedules: dict[str, Schedule] = field(default_factory=dict)  # by name


def stored_logs(rig: Rig, s3: S3, prefix: str) -> Logs:
    """Straight from the rows and the bucket, which costs a tenth of asking a gateway for each."""
    logs: Logs = defaultdict(list)
    address, keys = f"http://127.0.0.1:{s3.port}", {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    with closing(boto3.client("s3", endpoint_url=address, region_name="us-east-1", **keys)) as bucket:
        for run, replica, key in rig.rows(LOG_CHUNKS):
            with suppress(bucket.exceptions.NoSuchKey):
                packed = bucket.get_object(Bucket="files", Key=f"{prefix}/{key}")["Body"].read()
                logs[run, replica] += gzip.decompress(packed).splitlines(keepends=True)
    return dict(logs)
