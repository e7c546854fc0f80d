import json

import pytest

from scheduling.models import Order, Secret
from tests.builders import make_service, set_price, settle

pytestmark = pytest.mark.usefixtures("meanwhile")


@pytest.mark.parametrize(
    "typed",
    [
        b"p\xc3\xa4ss w\xc3\xb6rd \n",
        "päss wörd \r\n".encode("utf-16"),
        b"\xef\xbb\xbfp\xc3\xa4ss w\xc3\xb6rd ",
    ],
)
def test_a_secret_is_stored_as_piped_without_its_line_end_and_never_shown(berthctl, typed):
    shown = berthctl("secrets set HF_TOKEN", stdin=typed).output + berthctl("secrets ls").output

    assert Secret.objects.get().value == "päss wörd "
    assert (shown.count("HF_TOKEN"), "wörd" in shown) == (2, False)


def test_a_registry_credential_is_stored_and_deleted(berthctl, mistake):
    assert "go together" in mistake("secrets set hub --registry registry.example", 2, stdin="x")
    assert "too long" in mistake("secrets set BIG", stdin="x" * 300_000)
    berthctl("secrets set hub --registry registry.example --username me", stdin="x")
    (listed,) = json.loads(berthctl("secrets ls --json").stdout)
    assert (listed["type"], listed["server"], listed["username"]) == ("registry", "registry.example", "me")

    assert "has no secret hob" in mistake("secrets rm hob")
    berthctl("secrets rm hub")
    assert not Secret.objects.exists()


def test_a_volume_outlives_a_stop_and_is_deleted_only_when_unused_and_confirmed(berthctl, mistake, halls):
    make_service("disk", halls.research, kind="volume")
    make_service("box", halls.research, kind="container", gpus=[1])
    set_price("0.04", meter="storage")
    volume = int(berthctl("volumes create data --gib 5 --pool b-h100 --wait -q").stdout)
    box = int(berthctl(f"run -q -s box --volume /data={volume}").stdout)
    settle()
    assert berthctl("volumes ls").stdout.splitlines()[1].split()[:7] == [
        *(str(volume), "data", "research/vision", "5", "b-h100", "running", str(box))
    ]

    assert berthctl(f"stop {box}").stdout == f"Order {box} is stopping.\n"
    assert "is no volume" in mistake(f"volumes rm -y {box}")
    assert "use" in mistake(f"volumes rm -y {volume}")
    berthctl(f"wait {box}", 1)
    assert berthctl(f"resume {box}").stdout == f"Order {box} is queued.\n"
    berthctl(f"cancel {box}")

    berthctl(f"volumes rm {volume}", 130, stdin="n\n")
    assert Order.objects.get(pk=volume).state == "running"
    berthctl(f"volumes rm {volume}", stdin="y\n")
    berthctl(f"wait {volume}", 1)
    assert berthctl("volumes ls --json").stdout == "[]\n"
    assert berthctl("volumes ls --deleted").stdout.splitlines()[1].split()[:2] == [str(volume), "data"]

    assert berthctl(f"volumes restore {volume}").stdout == f"Volume {volume} is queued.\n"
    settle()
    berthctl(f"volumes rm -y {volume}")
    berthctl(f"volumes purge {volume}", 130, stdin="n\n")
    berthctl(f"volumes purge -y {volume}")
    assert "has been purged" in mistake(f"volumes restore {volume}")


def test_cancelling_a_notebook_says_that_its_home_stays(berthctl, halls):
    make_service("lab", halls.research, kind="notebook")
    [notebook] = settle(halls.order(service="lab"))
    assert "Its home of 20 GiB is kept, and goes on counting" in berthctl(f"cancel {notebook.pk}").stderr
