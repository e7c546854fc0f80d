"""A project's place in the tree: its ancestors and subtree, what is refused, and the roles that reach it."""

import pytest
from django.core.exceptions import ValidationError

from accounts.models import Action, Membership, Organisation, Project, User
from accounts.models.tree import MAX_DEPTH
from accounts.notifications import admins_by_project, admins_of
from accounts.projects import project_create
from accounts.service_accounts import service_account_create
from tests.builders import make_user

pytestmark = pytest.mark.django_db


def tree(**parents):
    organisation = Organisation.objects.create(slug="uni", name="University")
    made = {}
    for slug, parent in parents.items():
        made[slug] = Project.objects.create(organisation=organisation, slug=slug, parent=made.get(parent))
    return made


def slugs(projects):
    return [project.slug for project in projects]


def holder(project, role):
    user = User.objects.create(username=f"{role}-of-{project.slug}")
    Membership.objects.create(user=user, organisation=project.organisation, project=project, role=role)
    return user


def test_a_move_takes_the_subtree_along():
    made = tree(science=None, arts=None, vision="science", detect="vision")
    assert slugs(made["detect"].ancestors()) == ["science", "vision"]

    made["vision"].parent = made["arts"]
    made["vision"].save()

    assert slugs(Project.objects.subtree(made["arts"])) == ["arts", "detect", "vision"]
    assert slugs(Project.objects.subtree(made["science"])) == ["science"]
    made["detect"].save()  # read before the move
    assert slugs(Project.objects.get(slug="detect").ancestors()) == ["arts", "vision"]
    assert made["detect"].path == "uni/detect"


@pytest.mark.parametrize("parent", ["science", "vision", "detect"])
def test_a_project_cannot_be_below_itself(parent):
    made = tree(science=None, vision="science", detect="vision")
    made["science"].parent = made[parent]
    with pytest.raises(ValidationError, match="below itself"):
        made["science"].full_clean()


def test_the_depth_counts_what_moves_along():
    chain = {f"level{n}": f"level{n - 1}" for n in range(1, MAX_DEPTH)}
    made = tree(**chain, vision=None, detect="vision")
    made["vision"].parent = made[f"level{MAX_DEPTH - 2}"]
    made["vision"].full_clean()
    made["vision"].parent = made[f"level{MAX_DEPTH - 1}"]
    with pytest.raises(ValidationError, match=f"at most {MAX_DEPTH} levels"):
        made["vision"].full_clean()


def test_a_parent_is_of_the_same_organisation():
    other = Organisation.objects.create(slug="other", name="Other")
    with pytest.raises(ValidationError, match="another organisation"):
        Project(organisation=other, slug="spy", parent=tree(science=None)["science"]).full_clean()


def test_a_role_holds_below_its_project_and_nowhere_else():
    made = tree(science=None, vision="science", speech="science", detect="vision")
    head, lead = holder(made["science"], "admin"), holder(made["vision"], "admin")
    reader = holder(made["science"], "viewer")

    assert len(Project.objects.for_user(head, Action.MANAGE)) == 4
    assert slugs(Project.objects.for_user(lead)) == ["detect", "vision"]
    assert len(Project.objects.for_user(reader)) == 4
    assert not Project.objects.for_user(reader, Action.ORDER)
    assert set(admins_of(made["detect"])) == {head, lead}

    head.only_project = made["vision"]
    assert slugs(Project.objects.for_user(head, Action.MANAGE)) == ["detect", "vision"]


def test_the_admins_of_many_projects_are_those_of_each(django_assert_num_queries):
    made = tree(science=None, vision="science", speech="science", detect="vision")
    other = Organisation.objects.create(slug="other", name="Other")
    projects = [*made.values(), other.projects.create(slug="spy")]
    for project in projects:
        holder(project, "admin"), holder(project, "member")
    dean = make_user("dean", made["science"].organisation, "admin")
    make_user("gone", other, "admin", is_active=False)
    service_account_create(actor=dean, tenant=made["vision"], name="ci", role="admin")

    with django_assert_num_queries(1):
        found = admins_by_project(projects[1:])

    assert [len(admins) for admins in found.values()] == [3, 3, 4, 1]
    assert all(set(found[project.pk]) == set(admins_of(project)) for project in projects[1:])


@pytest.mark.parametrize(("of_parent", "of_child"), [(None, None), (0, 0), (5, 5), (5000, None)])
def test_a_new_project_does_not_multiply_the_storage_that_an_operator_gave(of_parent, of_child):
    parent = tree(science=None)["science"]
    parent.storage_limit_gib = of_parent
    head = holder(parent, "admin")

    child = project_create(actor=head, organisation=parent.organisation, slug="team", parent=parent)

    assert child.storage_limit_gib == of_child
