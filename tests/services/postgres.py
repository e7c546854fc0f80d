"""A private PostgreSQL server. As a program, it runs a test command against one."""

import os
import pwd
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from tests.services.processes import Process, free_port
from tests.services.programs import find_program


@dataclass
class Postgres:
    url: str
    process: Process

    def create_database(self, copy_of: str = "template1") -> str:
        """The URL of a new database: empty, unless given the URL of one that nobody is connected to."""
        name = f"berth_{secrets.token_hex(4)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {copy_of.rpartition('/')[2]}")
        return f"{self.url.rpartition('/')[0]}/{name}"

    def restart(self) -> None:
        """As after a crash: connections are cut and the log is replayed."""
        self.process.stop(signal.SIGQUIT)
        self.process.start()
        self.process.wait_until_ready(self.answers)

    def answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


def program_beside(name: str) -> Path:
    """The one of the server's own version."""
    return Path(find_program("initdb")).resolve().parent / name


@contextmanager
def postgres_server(*, durable: bool = False, address: str = "127.0.0.1") -> Iterator[Postgres]:
    """`durable` keeps fsync on, for benchmarks that should pay for their commits."""
    with tempfile.TemporaryDirectory(prefix="berth-postgres-") as name:
        folder, port, password = Path(name), free_port(), secrets.token_hex(16)
        options: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        (folder / "password").write_text(password)
        (folder / "password").chmod(0o644)
        initdb = "-D data -U berth --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        subprocess.run(
            [program_beside("initdb"), *initdb.split()], check=True, stdout=subprocess.DEVNULL, **options
        )
        (folder / "data" / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
        settings = [
            f"port={port}",
            f"listen_addresses={address}",
            "unix_socket_directories=",
            "max_connections=200",
        ]
        command = [program_beside("postgres"), "-D", "data", *(f"--{setting}" for setting in settings)]
        process = Process([*command, f"--fsync={'on' if durable else 'off'}"], folder / "log", **options)
        try:
            server = Postgres(f"postgres://berth:{password}@{address}:{port}/postgres", process)
            process.wait_until_ready(server.answers)
            yield server
        finally:
            process.stop(signal.SIGQUIT)


if __name__ == "__main__":
    with postgres_server() as postgres:
        environment = {**os.environ, "BERTH_TEST_DATABASE_URL": postgres.create_database()}
        sys.exit(subprocess.run(sys.argv[1:], env=environment).returncode)
