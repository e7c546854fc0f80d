"""`berthctl projects` and `berthctl quota set`."""

import json

from tests.builders import make_user


def test_a_department_is_made_and_a_project_moved_below_it(halls, meanwhile, log_in, berthctl, mistake):
    log_in(make_user("boss", halls.research, "admin"))
    berthctl("projects create research/science --name Science --ends 2099-01-01")
    assert (
        "stays where it was" in berthctl("projects update research/vision --parent science --dry-run").stdout
    )
    assert "  research/vision" not in berthctl("projects ls").stdout
    assert "below research/science" in berthctl("projects update research/vision --parent science").stdout
    assert "\n  research/vision" in berthctl("projects ls").stdout
    assert "below itself" in mistake("projects update research/science --parent vision")
    assert "ORGANISATION/PROJECT" in mistake("projects create science", 2)
    changed = json.loads(berthctl("projects update research/science --ends none --json").stdout)
    assert (changed["ends_at"], changed["name"]) == (None, "Science")
    assert json.loads(berthctl("projects update research/vision --no-parent --json").stdout)["parent"] is None


def test_a_per_user_quota_is_set_shown_and_lifted(halls, meanwhile, log_in, berthctl, mistake):
    log_in(make_user("boss", halls.research, "admin"))
    berthctl("quota set research --per-user --gpus 2")
    berthctl("quota set research --user vision-dev --gpus 4.5")
    shown = berthctl("quota").stdout
    assert "each person in research" in shown
    assert "vision-dev in research" in shown
    assert "Lifted" in berthctl("quota set research --user vision-dev --gpus none").stdout
    assert "is not a limit" in mistake("quota set research --per-user --gpus many", 2)
    log_in(halls.vision_dev)
    assert "per-user quota is 2 GPUs" in mistake("quote --gpus 4")
