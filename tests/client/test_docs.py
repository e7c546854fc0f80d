"""Runs every block of docs/customers/client.md against `berth demo`, with the client installed alone."""

import json
import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal

import pytest

from tests.services.portal import scratch_portal
from tests.services.programs import CHECKOUT

pytestmark = pytest.mark.slow

BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", (CHECKOUT / "docs/customers/client.md").read_text(), re.M | re.S)
INSTALLS = {"git" if "git+" in text else "wheel": text for _, text in BLOCKS if text.startswith("pip ")}


@pytest.fixture(scope="module")
def demo():
    with scratch_portal() as portal:
        portal.serve(command="demo")
        yield {"BERTH_URL": portal.url, "BERTH_TOKEN": portal.run("token", "language-dev").stdout.strip()}


@pytest.fixture(scope="module")
def installed(demo, tmp_path_factory):
    """For each way to install, a shell in a new virtual environment."""
    return {way: install(script, demo, tmp_path_factory.mktemp(way)) for way, script in INSTALLS.items()}


def install(script, demo, folder):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "BERTH_", "GIT_"))
    }
    environment |= demo | {
        "PATH": f"{folder}/venv/bin{os.pathsep}{os.environ['PATH']}",
        "XDG_CONFIG_HOME": str(folder),
        "BERTH_REPOSITORY": folder.as_uri(),
    }

    def shell(text, program=("bash", "-euo", "pipefail", "-c")):
        done = subprocess.run(
            [*program, text], env=environment, cwd=folder, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, f"{text}\n{done.stdout}{done.stderr}"
        return done.stdout

    shutil.copytree(CHECKOUT / "client", folder / "client", ignore=shutil.ignore_patterns("__pycache__"))
    shell(
        "git init -q && git add client && git -c user.name=test -c user.email=test@localhost commit -qm client"
    )
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    shell(f"{script}rm -r client")
    return shell


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_alone_it_quotes_runs_follows_and_costs_a_job(installed, way):
    shell = installed[way]
    assert (
        "django"
        not in shell(
            "ls venv/lib/*/site-packages; test -f venv/lib/*/site-packages/berth_client/py.typed"
        ).lower()
    )

    quote = json.loads(shell("berthctl quote --json --gpus 1 --model A100-80GB --time 1m"))
    order = shell("berthctl run -q --gpus 1 --model A100-80GB --time 1m -- sleep 3").strip()

    assert (
        shell(f"berthctl logs -f {order}") == "This pool is simulated: no code runs, so there is no output.\n"
    )
    assert json.loads(shell(f"berthctl wait --json {order}"))[0]["state"] == "succeeded"
    cost = Decimal(json.loads(shell(f"berthctl cost --json {order}"))["total"])
    assert cost == pytest.approx(Decimal(quote["hourly_price"]) * 3 / 3600, abs=Decimal("0.00001"))


def test_every_other_block_runs(installed):
    shell = installed["wheel"]
    runners = {
        "sh": shell,
        "python": lambda text: shell(text, ("venv/bin/python", "-c")),
        "yaml": lambda text: shell(f"cat > job.yaml <<'END'\n{text}END"),
    }

    output = "".join(runners[language](text) for language, text in BLOCKS if text not in INSTALLS.values())

    assert all(
        words in output for words in ("Logged in", "is cancelled", "succeeded 0", "400 invalid gpu_model")
    )
    assert "BilledCost" in shell("head -1 focus.csv")
