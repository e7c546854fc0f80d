"""Code in and results out with the real `berthctl`, for a served pool of either back end."""

import json
import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.services.images import Image, busybox
from tests.services.pools import RealPool
from tests.services.processes import wait_until
from tests.services.python_images import python_program
from tests.workloads import HERE

PATIENCE_S = 400


def berthctl(pool: RealPool, *arguments: object, status: int = 0) -> subprocess.CompletedProcess[bytes]:
    done = pool.berthctl(*arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def run(pool: RealPool, *arguments: object) -> dict[str, int]:
    return {"id": int(berthctl(pool, "run", "--quiet", "--gpus", 1, *arguments).stdout)}


def reach(pool: RealPool, order: dict[str, int], state: str) -> dict:
    return pool.portal.wait_for("owner", order, state, timeout=PATIENCE_S)


def files_in(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def train_from_a_folder(pool: RealPool, science: Image, folder: Path, *options: object) -> dict:
    """On two replicas, with a shell and a port meanwhile. Gives the order, whose checkpoint has loaded."""
    image = pool.registry.add("science", science)
    order = run(
        *(pool, "--replicas", 2, "--memory-gib", 2, "--image", image, *options),
        *("--upload", HERE / "project", "--output", "checkpoints", "--", "torchrun", "fit.py"),
    )
    reach(pool, order, "running")

    with pool.client() as client, client.port_forward(order["id"], 6006, replica=1) as forward:

        def status() -> bool:
            with suppress(httpx.TransportError):
                return (
                    httpx.get(f"http://127.0.0.1:{forward.port}/status", trust_env=False).text
                    == "rank 1 of 2"
                )
            return False

        wait_until(status, "training to begin", PATIENCE_S, 1)
    shell = berthctl(pool, "exec", order["id"], "--replica", 1, "--", "sh", "-c", "cat status; touch stop")
    assert shell.stdout == b"rank 1 of 2"

    ended = reach(pool, order, "succeeded")
    berthctl(pool, "download", order["id"], folder)
    assert sorted(files_in(folder)) == ["checkpoints/rank-0.pt", "checkpoints/rank-1.pt"]
    load = "import sys, torch; print(torch.load(sys.argv[1])['weight'].item())"
    slope = subprocess.check_output(
        [python_program("science"), "-Ic", load, folder / "checkpoints/rank-0.pt"]
    )
    assert float(slope) == pytest.approx(3, abs=0.05)
    return ended


def run_a_chain_over_restarts(pool: RealPool, science: Image, folder: Path, *options: object) -> None:
    """Berth is killed while the first step runs, which ends without it, and again once the second has ended."""
    pool.estate["prices"].append({"meter": "cpu", "rate": "0.05", "starts": "2020-01-01"})
    pool.portal.apply(pool.estate)
    image = pool.registry.add("science", science)
    file = ("-f", HERE / "project/pipeline.yaml", "--image", image, "-e", "LINGER_S=5", *options)
    chain = json.loads(berthctl(pool, "run", "--json", *file).stdout)
    prepare, train, evaluate = ({"id": step["orders"][0]} for step in chain["steps"])

    assert reach(pool, prepare, "running")["placement"]["replicas"][0]["devices"] == []
    assert reach(pool, train, "queued")["reason"]["code"] == "dependency"
    pool.portal.server.kill()
    time.sleep(6)
    pool.portal.serve("--web-workers", 1)
    trained = reach(pool, train, "succeeded")
    pool.portal.server.kill()
    pool.portal.serve("--web-workers", 1)

    ended = json.loads(berthctl(pool, "chains", "wait", chain["id"], "--json").stdout)
    assert [step["state"] for step in ended["steps"]] == ["succeeded"] * 3
    assert (len(trained["placement"]["replicas"]), trained["retries"]) == (2, 0)
    berthctl(pool, "download", evaluate["id"], folder)
    assert json.loads((folder / "metrics.json").read_text())["slopes"] == pytest.approx([3, 3], abs=0.05)


AS_A_USER = """
trap 'echo "saved $NODE_RANK" > /out/last; exit 0' TERM
stat -c '%n %a %U' run.sh private data > /out/modes
readlink latest >> /out/modes; ls -A >> /out/modes
echo more >> private && mkdir -p data/made && cp data/big data/made/big-$NODE_RANK && echo ready
sleep 3000 & wait
"""


def keep_what_a_cancelled_job_wrote(pool: RealPool, folder: Path) -> None:
    """As a user that is not root, over a restart of Berth. Then a later job takes its results, and fails."""
    code, big = folder / "code", os.urandom(9 << 20)
    (code / "data").mkdir(parents=True, mode=0o750)
    for name, text, mode in (("run.sh", AS_A_USER, 0o755), ("private", "", 0o600), (".env", "secret", 0o644)):
        (code / name).write_text(f"#!/bin/sh\n{text}")
        (code / name).chmod(mode)
    (code / "data/big").write_bytes(big)
    (code / "latest").symlink_to("data/big")
    (code / ".gitignore").write_text(".env\n")
    image = pool.registry.add("nobody", busybox().plus(User="nobody"))
    outputs = ("--output", "data/made", "--output", "/out", "--output", "never")
    order = run(pool, "--replicas", 2, "--image", image, "--upload", code, *outputs, "--", "./run.sh")
    reach(pool, order, "running")
    for replica in (0, 1):
        logs = ("logs", order["id"], "--replica", replica)
        wait_until(lambda: b"ready" in berthctl(pool, *logs).stdout, "its work", PATIENCE_S, 1)  # noqa: B023

    (folder / "note").write_text("copied")
    berthctl(pool, "cp", folder / "note", f"{order['id']}:data/made/", "--replica", 1)
    berthctl(pool, "cp", f"{order['id']}:data/made", folder / "live", "--replica", 1)
    assert files_in(folder / "live") == {"big-1": big, "note": b"copied"}

    berthctl(pool, "cancel", order["id"])
    history = f"orders/{order['id']}/events/"
    wait_until(lambda: "Saving its" in pool.portal.api("owner").get(history).text, "saving", PATIENCE_S, 0.05)
    pool.portal.server.kill()
    pool.portal.serve("--web-workers", 1)
    results = reach(pool, order, "cancelled")["results"]
    assert (results["problem"], results["missing"]) == (None, ["never"])
    assert b"nothing at never" in berthctl(pool, "download", order["id"], folder / "results").stderr
    modes = "run.sh 755 nobody\nprivate 600 nobody\ndata 750 nobody\ndata/big\n"
    assert files_in(folder / "results") == {
        "data/made/big-0": big,
        "data/made/big-1": big,
        "data/made/note": b"copied",
        "out/modes": f"{modes}.gitignore\ndata\nlatest\nprivate\nrun.sh\n".encode(),
        "out/last": b"saved 0\n",
        "replica-1/out/last": b"saved 1\n",
    }

    script = "cat earlier/out/last > report.txt; exit 3"
    later = ("run", "--wait", "--json", "--input", f"earlier={order['id']}", "--output", "report.txt")
    failed = json.loads(berthctl(pool, *later, "--gpus", 1, "--", "sh", "-c", script, status=3).stdout)
    berthctl(pool, "download", failed["id"], folder / "later")
    assert files_in(folder / "later") == {"report.txt": b"saved 0\n"}


def copy_through_a_volume(pool: RealPool, folder: Path) -> None:
    """One that nothing mounts. The job that then does expires, and keeps an output that lies on it."""
    volume = pool.order(service="volume", storage_gib=1)
    reach(pool, volume, "running")
    shutil.copytree(HERE / "project", folder / "set")
    berthctl(pool, "cp", folder / "set", f"{volume['id']}:/")
    script = "trap exit TERM; cp /data/set/fit.py /data/set/copy; sleep 300 & wait"
    mount = ("--volume", f"/data={volume['id']}", "--output", "/data/set/copy")
    order = run(pool, "--time", "2s", *mount, "--", "sh", "-c", script)
    assert reach(pool, order, "expired")["results"]["problem"] is None
    berthctl(pool, "download", order["id"], folder / "results")
    berthctl(pool, "cp", f"{volume['id']}:set/copy", folder / "back")
    original = (HERE / "project/fit.py").read_bytes()
    assert (folder / "results/data/set/copy").read_bytes() == (folder / "back").read_bytes() == original
    assert b"no file or folder" in berthctl(pool, "cp", f"{volume['id']}:none", folder, status=1).stderr
    berthctl(pool, "cancel", volume["id"])
    reach(pool, volume, "cancelled")
