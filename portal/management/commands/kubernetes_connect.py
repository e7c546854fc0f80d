"""Connects a cluster with an administrator's kubeconfig, and stores only a service account's credential."""

from pathlib import Path
from typing import Any

import pydantic
import yaml
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError, CommandParser

from catalogue.models import Site
from common.errors import Refusal
from portal.estate.document import read_text
from portal.runtime.database import require_migrated
from scheduling.backends.interface import UnreachableError
from scheduling.backends.kubernetes.api import RefusedError
from scheduling.backends.kubernetes.connecting import Connection
from scheduling.backends.kubernetes.kubeconfigs import NO_CREDENTIALS, kubeconfig_inline
from scheduling.backends.kubernetes.options import Options
from scheduling.backends.kubernetes.rbac import FEATURES
from scheduling.models import BackendName, Pool
from scheduling.operations.equipment import pool_save


class Command(BaseCommand):
    help = "Makes Berth's service account in a cluster, stores its token in a pool, and checks the cluster."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", metavar="POOL")
        parser.add_argument(
            "--kubeconfig",
            type=Path,
            required=True,
            help="an administrator's; it is used once, and not stored",
        )
        parser.add_argument("--context", default="", help="the kubeconfig's (default: its current one)")
        parser.add_argument("--site", help="where the pool is, if it is new")
        parser.add_argument(
            "--option",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="sets one of the pool's options, such as 'node_selector={pool: h100}'; may be repeated",
        )
        parser.add_argument(
            "--server", default="", metavar="URL", help="the API server's own address, past a proxy"
        )
        parser.add_argument(
            "--without", nargs="+", default=[], choices=FEATURES, help="features whose rights to leave out"
        )
        parser.add_argument("--dry-run", action="store_true", help="only show what would be done")
        parser.add_argument("--yes", action="store_true", help="do not ask first")

    def handle(self, *args: Any, slug: str, kubeconfig: Path, server: str, **options: Any) -> None:
        require_migrated()
        if server and not server.startswith("https://"):
            raise CommandError("--server is an address such as https://cluster.example:6443.")
        pool = _pool(slug, options["site"], options["option"])
        try:
            text = read_text(kubeconfig, ())
            admin = kubeconfig_inline(text, context=options["context"], folder=kubeconfig.parent)
            connection = Connection(pool, admin, without=options["without"], server=server)
            self.stdout.write("\n".join(connection.plan()))
            if options["dry_run"]:
                return
            if not (options["yes"] or _agrees()):
                raise CommandError("Nothing was changed. Answer y, or pass --yes.")
            pool.kubeconfig = connection.make()
            pool_save(actor="berth kubernetes_connect", pool=pool)
        except (Refusal, UnreachableError, RefusedError) as error:
            cause = error.message if isinstance(error, Refusal) else error
            raise CommandError(f"Pool {slug} was not connected. {cause}") from None
        self.stdout.write(f"Pool {pool} is connected.")
        call_command("kubernetes_check", slug, stdout=self.stdout)


def _agrees() -> bool:
    try:
        return input("Go ahead? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _pool(slug: str, site: str | None, options: list[str]) -> Pool:
    """As it will be saved."""
    pool = Pool.objects.filter(slug=slug).first()
    if pool is None:
        place = Site.objects.filter(slug=site).first()
        if place is None:
            sites = ", ".join(Site.objects.values_list("slug", flat=True)) or "none yet"
            raise CommandError(f"Pool {slug} is new, so name its site with --site. There are {sites}.")
        pool = Pool(slug=slug, site=place, backend=BackendName.KUBERNETES, kubeconfig=NO_CREDENTIALS)
    elif not pool.can.cluster:
        raise CommandError(f"Pool {slug} is not a Kubernetes pool.")
    elif site not in (None, pool.site.slug):
        raise CommandError(f"Pool {slug} is at {pool.site}. Leave out --site.")
    try:
        given = {
            name: yaml.load(value, yaml.BaseLoader) or ""
            for name, _, value in (one.partition("=") for one in options)
        }
        pool.options = Options.model_validate(pool.options | given).model_dump(exclude_unset=True)
        pool.full_clean()
    except yaml.YAMLError:
        raise CommandError(
            "Write each --option as NAME=VALUE, with the value as in an estate file."
        ) from None
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise CommandError(
            f"The option {'.'.join(map(str, first['loc']))} is wrong: {first['msg']}."
        ) from None
    except ValidationError as error:
        raise CommandError(f"Pool {slug} cannot be saved. {error.messages[0]}") from None
    return pool
