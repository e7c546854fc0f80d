"""Seeded mutation of a valid sample for each parser that Berth has of its own.

Whatever it is given, a parser returns or raises its own error, which callers show as a message.
`BERTH_FUZZ_ROUNDS=20000` goes deeper.
"""

import os
import random
import re

import pytest

from billing.months import Month
from catalogue.money import to_millionths
from common.errors import Refusal
from common.redaction import redact
from portal.estate import document, ranges
from portal.web.api.parsing import read_json
from portal.webhooks.addresses import require_plausible, target_of
from scheduling.backends.kubernetes.kubeconfigs import kubeconfig_inline
from scheduling.backends.metrics import exporters, sources
from scheduling.inventory import topology
from scheduling.planning.replay.sacct import parse_sacct
from scheduling.planning.replay.table import TraceError
from scheduling.planning.replay.trace import parse_jobs, parse_nodes

ROUNDS = int(os.environ.get("BERTH_FUZZ_ROUNDS", 400))
PIECES = [
    *"\0\t\r\n \"'\\|,:;=-.%@#&*!?[]{}<>/é²٣\ufeff\u2028😀",
    *["", "0", "-1", "1e999", "1e-999", "NaN", "inf", "null", "true", "[]", "{}", "\\ud800", "0000-00-00"],
    *["9" * 30, "9" * 5000, "[" * 3000, "a" * 5000],
]
TOKEN = re.compile(r"\w+|\W")

ESTATE = """
sites:
- &base {slug: hall-a, name: "Hall A", residency: [EU]}
- <<: *base
  slug: hall-b
  note: |
    two lines
"""
KUBECONFIG = """
current-context: one
contexts: [{name: one, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://cluster.invalid:6443", certificate-authority-data: YQ==}}]
users: [{name: u, user: {token: abc}}]
"""
SACCT = """JobID|JobName|Account|Submit|Start|End|Elapsed|Timelimit|NNodes|AllocTRES|State
1|a|lab|2026-03-02T08:00:00|2026-03-02T08:01:00|2026-03-02T09:01:00|01:00:00|1-00:00:00|2|cpu=4,gres/gpu=2,mem=16G|COMPLETED
2_1|b|lab|2026-03-02T08:30:00|2026-03-02T08:31:00|2026-03-02T08:32:00|01:00|UNLIMITED|1|cpu=1,gres/gpu:a100=1,mem=1.5T|FAILED
"""
JOBS = "id,tenant,submit_s,duration_s,replicas,gpus,cpus,memory_mib\n1,lab,0,60,1,0.5,4,1024\n2,lab,5,9,2,8,4,1\n"
NODES = "name,gpus,gpu_model,cpus,memory_mib,rack\na,8,H100,64,1024,r1\nb,0,,8,512,\n"
SCRAPE = '# HELP x\nDCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="GPU-1",pod="a\\"b"} 57\nDCGM_FI_DEV_FB_USED{gpu="0"} 1e3 17\n'
ANSWER = (
    '{"status":"success","data":{"result":[{"metric":{"__name__":"DCGM_FI_DEV_GPU_UTIL"},"value":[1,"57"]}]}}'
)
MATRIX = "\tGPU0\tGPU1\tCPU Affinity\tNUMA Affinity\nGPU0\t X \tNV4\t0-7\t1\nGPU1\tNV4\t X \t0-7\t1\n"

# A sample, the parser, and the error with which it refuses.
PARSERS = {
    "request body": ('{"gpus": 0.5, "command": ["a", "\\u00e9"], "env": {"A": null}}', read_json, Refusal),
    "estate file": (ESTATE, lambda text: document.parse(text.encode()), Refusal),
    "node range": ("a-[01-04,7]-b[1-2]", ranges.expand, ValueError),
    "kubeconfig": (KUBECONFIG, kubeconfig_inline, Refusal),
    "amount": ("1234.50", to_millionths, Refusal),
    "month": ("2026-03", Month.parse, Refusal),
    "webhook URL": (
        "https://hook.invalid:8443/a%20b?c=d#e",
        lambda url: require_plausible(target_of(url)),
        Refusal,
    ),
    "sacct": (SACCT, lambda text: parse_sacct("file", text), TraceError),
    "jobs.csv": (JOBS, lambda text: parse_jobs("file", text), TraceError),
    "nodes.csv": (NODES, lambda text: parse_nodes("file", text), TraceError),
    "dcgm-exporter": (SCRAPE, lambda text: list(exporters.parse(text)), ()),
    "Prometheus": (ANSWER, lambda text: sources.answer_parse(text.encode()), sources.SourceError),
    "topology": (MATRIX, topology.parse, topology.TopologyError),
    "log line": ("GET /join/0123456789abcdef0/ smtp://me:pass@mail.invalid", redact, ()),
}


def mutated(sample, chance):
    tokens = TOKEN.findall(sample)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(tokens) + 1)
        span = slice(start, start + chance.randint(1, 8))
        match chance.randrange(8):
            case 0:
                del tokens[span]
            case 1:
                tokens[span] *= 2
            case 2:
                del tokens[start:]
            case 3:
                tokens.insert(start, chance.choice(PIECES))
            case _:
                tokens[start : start + 1] = [chance.choice(PIECES)]
    return "".join(tokens)


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_answers_or_refuses(name):
    (sample, parse, refusal), chance, crashes = PARSERS[name], random.Random(name), {}
    parse(sample)
    for _ in range(ROUNDS):
        text = mutated(sample, chance)
        try:
            parse(text)
        except refusal:
            pass
        except Exception as error:
            crashes.setdefault(
                f"{type(error).__name__}: {str(error)[:60]}", re.sub(r"(.)\1{40,}", r"\1…", text)
            )
    assert not crashes, "\n".join(f"{error} from {text!r}" for error, text in crashes.items())
