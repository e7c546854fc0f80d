"""Parents, end dates and per-user quotas in estate files."""

import pytest

from accounts.models import Project
from portal.estate.export import estate_export
from portal.estate.problems import EstateError

FILE = """
organisations:
  - slug: research
    quotas: [{per_user: true, gpus: 8}, {user: newcomer, gpus: 16}]
    projects:
      - {slug: detect, parent: vision, members: {newcomer: member}}
      - {slug: vision, parent: science}
      - {slug: science, ends: 2099-01-01}
"""


def projects(*entries, more=""):
    return f"organisations: [{{slug: research, projects: [{', '.join(entries)}], {more}}}]"


def test_a_tree_is_applied_in_any_order_and_comes_through_an_export(halls, apply):
    assert apply(FILE) == [
        "+ project research/science",
        "+ project research/detect",
        "+ user newcomer",
        "+ membership newcomer in research/detect",
        "+ quota each person in research: all models",
        "+ quota newcomer in research: all models",
        "~ project research/vision: parent null -> science",
    ]
    assert [one.slug for one in Project.objects.get(slug="detect").ancestors()] == ["science", "vision"]
    exported = estate_export()
    assert apply(FILE) == apply(exported) == []
    for part in ("parent: science", "per_user: true", "user: newcomer", "2099-01-01T00:00:00Z"):
        assert part in exported
    assert apply(projects(more="quotas: [{user: newcomer, gpus: null}]")) == [
        "- quota newcomer in research: all models"
    ]


def test_a_parent_and_its_child_can_change_places(halls, apply):
    apply(FILE)
    apply(projects("{slug: science, parent: vision}", "{slug: vision, parent: null}"))
    assert [one.slug for one in Project.objects.get(slug="science").ancestors()] == ["vision"]


def test_one_file_moves_a_project_and_makes_room_for_it(halls, apply):
    apply(projects("{slug: arts, quotas: [{gpus: 4}]}"))
    with pytest.raises(EstateError, match="would not fit under the quota"):
        apply(projects("{slug: language, parent: arts}"))
    assert len(apply(projects("{slug: language, parent: arts}", "{slug: arts, quotas: [{gpus: 8}]}"))) == 2


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (projects("{slug: a, parent: b}", "{slug: b, parent: a}"), "cannot be below itself"),
        (projects("{slug: vision, parent: vision}"), "cannot be below itself"),
        (projects("{slug: a, parent: visoin}"), "no project 'visoin'. Did you mean"),
        (projects("{slug: a, parent: clinic/imaging}"), "no project 'clinic/imaging'"),
        (
            projects("{slug: p0}", *(f"{{slug: p{n + 1}, parent: p{n}}}" for n in range(5))),
            "at most 5 levels",
        ),
        (projects(more="quotas: [{user: nobody, gpus: 1}]"), "no user 'nobody'"),
        (projects(more="quotas: [{per_user: true}]"), "This key is required"),
        (projects(more="quotas: [{user: vision-dev, per_user: false, gpus: 1}]"), "Only a per-user quota"),
    ],
)
def test_what_makes_no_tree_is_refused(halls, apply, content, problem):
    with pytest.raises(EstateError, match=problem):
        apply(content)


@pytest.mark.parametrize("closing", ["is_active: false", "ends: 2027-04-01"])
def test_one_file_closes_a_department_and_moves_a_team_out_of_it(clock, halls, apply, closing):
    apply(projects("{slug: science}", "{slug: language, parent: science}", "{slug: vision, parent: science}"))
    apply(projects("{slug: old, parent: science}"))
    halls.vision.refresh_from_db()
    waiting = halls.order()
    file = projects(
        f"{{slug: science, {closing}}}", "{slug: vision, parent: null}", "{slug: language, parent: null}"
    )
    apply(file)
    waiting.refresh_from_db()
    assert (waiting.state, Project.objects.get(slug="vision").is_active) == ("queued", True)
    assert Project.objects.get(slug="old").is_active == ("ends" in closing)
    assert apply(file) == apply(estate_export()) == []


def test_one_file_reopens_a_team_elsewhere_with_those_below_it(halls, apply):
    apply(FILE)
    apply(projects("{slug: science, is_active: false}"))
    reopened = "{slug: detect, is_active: true}", "{slug: vision, parent: null, is_active: true}"
    apply(projects("{slug: new, parent: detect, quotas: [{gpus: 1}]}", *reopened))
    assert [one.slug for one in Project.objects.filter(is_active=False)] == ["science"]
