"""Join tokens, and the joining, authentication and revoking of agents."""

import hmac
import re
import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import Prefetch, QuerySet, Sum
from django.utils import timezone

from accounts.audit import Actor, audit_record
from accounts.tokens import digest_of
from common.compiled import compiled
from common.errors import Refusal, invalid
from common.locking import CAPACITY, lock
from scheduling.backends.baremetal.availability import NO_AGENT
from scheduling.backends.baremetal.protocol import NODE_NAME
from scheduling.models import Agent, BackendName, Device, JoinToken, Lifecycle, Node, Pool

DEFAULT_HOURS = 24
MAX_HOURS = 30 * 24
MAX_HOSTS = 10_000


@transaction.atomic
def join_token_create(
    *, actor: Actor, pool: Pool, node_name: str = "", hours: int = DEFAULT_HOURS, hosts: int = 1
) -> tuple[JoinToken, str]:
    """Only a token that names a node can replace that node's agent."""
    if pool.backend != BackendName.BAREMETAL or pool.lifecycle == Lifecycle.RETIRED:
        raise invalid("pool", f"Hosts join bare-metal pools that are in use, and {pool} is not one.")
    if not 1 <= hours <= MAX_HOURS:
        raise invalid("hours", f"A join token lasts from 1 to {MAX_HOURS} hours.")
    if not 1 <= hosts <= MAX_HOSTS:
        raise invalid("hosts", f"A join token admits from 1 to {MAX_HOSTS:,} hosts.")
    if node_name and hosts > 1:
        raise invalid("hosts", "A token that names a node admits only that one.")
    if node_name and not re.fullmatch(NODE_NAME, node_name):
        raise invalid(
            "node_name", "A node's name is up to 100 letters, digits, dots, hyphens and underscores."
        )
    secret = f"berth_join_{secrets.token_urlsafe(32)}"
    token = JoinToken.objects.create(
        pool=pool,
        node_name=node_name,
        hosts=hosts,
        digest=digest_of(secret),
        expires_at=timezone.now() + timedelta(hours=hours),
    )
    audit_record(actor=actor, action="create", target=token)
    return token, secret


def agent_join(*, secret: str, name: str, credential: str) -> Agent:
    # Checked before the lock too, so that a stranger cannot make cycles wait.
    if not JoinToken.objects.filter(digest=digest_of(secret), expires_at__gt=timezone.now()).exists():
        raise Refusal("invalid_token", "This join token is unknown or has expired.", status=401)
    with transaction.atomic():
        lock(CAPACITY)
        return _join(JoinToken.objects.get(digest=digest_of(secret)), name, digest_of(credential))


def _join(token: JoinToken, name: str, digest: str) -> Agent:
    now, name = timezone.now(), token.node_name or name
    agent = Agent.objects.filter(node__pool=token.pool, node__name=name).first()
    if token.joined and agent and agent.digest == digest and not agent.revoked_at:
        return agent  # The same host again: it missed the answer.
    if token.joined >= token.hosts:
        raise Refusal("invalid_token", "This join token has been used up. Ask for another.", status=401)
    if agent and not token.node_name:
        message = f"A host has joined as {name} already. To replace it, make a token for that node."
        raise Refusal("node_exists", message, status=409)
    empty = {"cpus": 0, "memory_mib": 0, "unschedulable": NO_AGENT}
    node, _ = Node.objects.get_or_create(pool=token.pool, name=name, defaults=empty)
    fresh = {"digest": digest, "joined_at": now, "patience_from": now, "revoked_at": None, "seen_at": None}
    agent, _ = Agent.objects.update_or_create(node=node, defaults={**fresh, "inventory_digest": ""})
    token.used_at, token.joined = now, token.joined + 1
    if token.hosts == 1:
        token.node_name = name
    token.save()
    audit_record(actor=f"agent {name}", action="join", target=node)
    return agent


@compiled
def _agents_of(node_id: int) -> QuerySet[Agent]:
    return Agent.objects.defer("inventory").filter(node=node_id).order_by()


def agent_authenticate(node_id: int, credential: str) -> Agent:
    return authenticated(_agents_of(node_id), credential)


def authenticated(of_node: list[Agent], credential: str) -> Agent:
    agent = next(iter(of_node), None)
    if agent is None or not hmac.compare_digest(agent.digest, digest_of(credential)):
        raise Refusal("invalid_credential", "This is not that node's credential.", status=401)
    if agent.revoked_at:
        raise Refusal("revoked", "This agent was revoked. Join again with a new token.", status=401)
    return agent


@transaction.atomic
def agent_revoke(*, actor: Actor, node: Node) -> None:
    """Its node takes no new work at once, and what runs there fails over as from a silent host."""
    if Agent.objects.filter(node=node, revoked_at=None).update(revoked_at=timezone.now()):
        audit_record(actor=actor, action="revoke agent", target=node)


def hosts() -> QuerySet[Node]:
    nodes = Node.objects.filter(pool__backend=BackendName.BAREMETAL).exclude(lifecycle=Lifecycle.RETIRED)
    nodes = nodes.annotate(volume_gib=Sum("volumes__size_gib", default=0)).order_by("pool", "name")
    cards = Prefetch("devices", Device.objects.filter(present=True))
    return nodes.select_related("pool", "gpu_model", "agent", "machine").prefetch_related(cards, "volumes")
