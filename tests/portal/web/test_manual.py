"""Runs every snippet of docs/customers/api.md, in order, against a server."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import connection

from scheduling.models import Order
from tests.services.programs import CHECKOUT, find_program


@pytest.mark.slow
def test_every_snippet_runs(live_server, halls, settings, tmp_path):
    find_program("curl")
    blocks = re.findall(r"```(\w+)\n(.*?)```", (CHECKOUT / "docs/customers/api.md").read_text(), re.DOTALL)
    assert {language for language, _ in blocks} == {"sh", "python", "json"}
    script = "\n".join(
        text if language == "sh" else f"python3 -c {shlex.quote(text)}"
        for language, text in blocks
        if language != "json"
    )
    server = os.environ["DATABASE_URL"].rpartition("/")[0] or "sqlite://"
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DJANGO_SETTINGS_MODULE": "portal.settings",
        "DATABASE_URL": f"{server}/{connection.settings_dict['NAME']}",
        "BERTH_URL": live_server.url,
        "no_proxy": "*",
    }
    (tmp_path / "docs").mkdir()
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    answers = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert all(json.loads(text) in answers for language, text in blocks if language == "json")
    assert sorted(Order.objects.values_list("state", flat=True)) == ["cancelled", "queued", "queued"]
    assert re.findall(r"^\d+ (variant-\d) queued$", done.stdout, re.MULTILINE) == ["variant-2", "variant-1"]
    assert "/api/v1/orders/" in (tmp_path / "docs/openapi.yaml").read_text()
