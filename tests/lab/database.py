"""A small database on a local volume, and a client that remembers every row that it acknowledged."""

from __future__ import annotations

import contextlib
import itertools
import json
import socket
import threading
from collections.abc import Iterator
from typing import Any

from . import images, kube, volumes
from .base import LabError, wait_for
from .lab import Lab

NAMESPACE, NAME = "witness-data", "db"
CLAIM = f"{NAMESPACE}/{NAME}"
_PORT, _NODE_PORT = 5432, 30432
# One request for each connection: a row, which is answered only once it is on the disk, or `all`.
_ANSWER = """\
read -r row || exit
if [ "$row" = all ]; then cat /data/rows; else echo "$row" >> /data/rows && sync /data/rows /data; fi && echo done
"""
# The same, with SQLite. Beside it, money moves between 20,000 accounts without a break, so that a copy which is not of
# one instant is damaged, or has another total.
_SQLITE = """\
sql() { sqlite3 -cmd '.timeout 20000' /data/db "$1"; }
sql "PRAGMA journal_mode=WAL; CREATE TABLE IF NOT EXISTS rows(row); CREATE TABLE IF NOT EXISTS accounts AS
    SELECT value AS id, 100 AS money, randomblob(1000) AS note FROM generate_series(1, 20000);
    CREATE INDEX IF NOT EXISTS by_id ON accounts(id)"
while :; do
    id=$((RANDOM % 200))
    sql "BEGIN IMMEDIATE; UPDATE accounts SET money = money - 1, note = randomblob(1000) WHERE id % 200 = $id;
        UPDATE accounts SET money = money + 100 WHERE id = 1 + $RANDOM % 20000; COMMIT"
    sleep 0.1
done &
exec nc -ll -p "$0" -e sh -c "$1"
"""
_SQLITE_ANSWER = """\
read -r row || exit
case $row in
all) query="SELECT row FROM rows" ;;
check) query="PRAGMA integrity_check; SELECT sum(money) FROM accounts" ;;
*) query="INSERT INTO rows VALUES ('$row')" ;;
esac
sqlite3 -cmd '.timeout 20000' /data/db "$query" && echo done
"""


class Database:
    """The client runs on the controller, so what it remembers outlives any pod, node and datastore."""

    def __init__(self, lab: Lab, node: str) -> None:
        self.lab, self.node = lab, node
        self.acknowledged: list[str] = []
        self._numbers = itertools.count(1)

    def kubectl(self, *args: str, input: str | None = None) -> str:
        argv = [*kube.kubectl(), "--request-timeout=60s", f"--namespace={NAMESPACE}", *args]
        return self.lab.run(argv, check=True, timeout=120, input=input).stdout

    def deploy(self) -> str:
        """Create what is missing of it, wait until it takes a row, and return its volume's folder."""
        folder = volumes.claim(self.kubectl, self.node, CLAIM)
        server = self._server()
        spec = {"type": "NodePort", "selector": {"app": NAME}, "ports": [{"port": _PORT, "nodePort": _NODE_PORT}]}
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": NAME}, "spec": spec}
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": [server, service]})
        self.kubectl("apply", "--validate=false", "--filename=-", input=listed)
        self.rows()
        return folder

    def _server(self) -> dict[str, Any]:
        return volumes.deployment(NAME, ["nc", "-ll", "-p", str(_PORT), "-e", "sh", "-c", _ANSWER])

    def remove(self) -> None:
        """Delete its objects, and so its volume."""
        self.kubectl("delete", f"deployment/{NAME}", f"service/{NAME}", f"persistentvolumeclaim/{NAME}")

    def append(self) -> bool:
        """Send the next row, and return whether it was acknowledged."""
        row = f"row-{next(self._numbers)}"
        if self._ask(row) is None:
            return False
        self.acknowledged.append(row)
        return True

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Send a few rows a second meanwhile."""
        stop = threading.Event()

        def write() -> None:
            while not stop.wait(0.3):
                self.append()

        thread = threading.Thread(target=write)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def rows(self, seconds: float = 180) -> set[str]:
        """Wait until it takes a row again, and return all that it then holds."""
        there: set[str] = set()

        def answers() -> bool:
            if self.append():
                there.update(self._ask("all") or [])
            return bool(there)

        if not wait_for(answers, seconds, pause=0.5):
            seen = self.kubectl("get", "pods,persistentvolumeclaims,events")
            raise LabError(f"After {seconds} s the database on {self.node} takes no row.\n{seen}")
        return there

    def _ask(self, line: str) -> list[str] | None:
        """Return the lines of a whole answer, or None."""
        address = self.lab.hosts[self.node].address, _NODE_PORT
        with self.lab.inside(), contextlib.suppress(OSError), socket.create_connection(address, 2) as connection:
            connection.sendall(f"{line}\n".encode())
            with connection.makefile() as answer:
                lines = answer.read().splitlines()
            if lines[-1:] == ["done"]:
                return lines[:-1]
        return None


class Sqlite(Database):
    """A real database under constant writes. Its hosts need the archive `images.sqlite()`."""

    def _server(self) -> dict[str, Any]:
        return volumes.deployment(NAME, ["sh", "-c", _SQLITE, str(_PORT), _SQLITE_ANSWER], images.SQLITE)

    def is_sound(self) -> bool:
        """Return whether it passes its own check, and holds no part of a transaction."""
        return bool(wait_for(lambda: self._ask("check") == ["ok", "2000000"], 20, pause=1))
