"""The four places a server can keep its data: SQLite, embedded etcd, other servers' etcd, or an external etcd.

Each has `prepare`, which gets the cluster's CAs onto the disk if there is a cluster already, and `start`, which
returns once the store serves. The supervisor begins to listen between the two.
"""

from __future__ import annotations

import secrets
import shutil
import time
from pathlib import Path
from urllib.parse import urlsplit

from . import credentials, etcd, kine, web
from .host import bracket
from .network import Balancer
from .runtime import Child, Fatal, Shutdown, every, log, retry, write
from .settings import CRITICAL

STALL_LIMIT = 300


def choose(settings):
    config = settings.config
    if config.on("disable-etcd"):
        return Remote(settings)
    if (settings.db / "etcd/member/wal").exists():
        return Embedded(settings)
    if config.text("datastore-endpoint"):
        return External(settings)
    if config.on("cluster-init") or (settings.join_url and settings.token):
        return Embedded(settings)
    return SQLite(settings)


class Store:
    managed = False  # whether servers are the members
    shared = True

    def __init__(self, settings):
        self.settings, self.client = settings, None
        self.files = {}  # the apiserver's options for reaching it

    def adopt(self, client):
        files = retry(lambda: credentials.stored(self.settings, client), "Failed to test data store connection", 1)
        if files:
            credentials.adopt(self.settings, files)

    def start(self):
        pass


class SQLite(Store):
    shared = False

    def prepare(self):
        db = self.settings.db
        db.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.client = kine.start(db)[1]
        self.adopt(self.client)
        kine.follow(db, self.client)


class External(Store):
    def prepare(self):
        config = self.settings.config
        urls = config.text("datastore-endpoint").split(",")
        if urlsplit(urls[0]).scheme not in ("http", "https"):
            raise Fatal("creating storage endpoint: the stand-in's only external datastore is etcd")
        files = {kind: config.text(f"datastore-{kind}") for kind in ("cafile", "certfile", "keyfile")}
        self.files = {f"etcd-{kind}": path for kind, path in files.items() if path}
        authority = Path(files["cafile"]).read_text() if files["cafile"] else None
        self.client = etcd.Etcd(urls, web.tls(authority, files["certfile"], files["keyfile"]))
        self.adopt(self.client)


class Managed(Store):
    managed = True

    def __init__(self, settings):
        super().__init__(settings)
        self.tls, self.sponsor = settings.tls / "etcd", None
        self.files = {
            "etcd-cafile": self.tls / "server-ca.crt",
            "etcd-certfile": self.tls / "client.crt",
            "etcd-keyfile": self.tls / "client.key",
        }

    def connect(self, urls=None):
        local = [f"https://{bracket(self.settings.loopback)}:2379"]
        return etcd.Etcd(urls or local, web.identity(self.tls / "server-ca", self.tls / "client"))

    def fetch_bootstrap(self):
        """Get the CAs from the server that we join, if it agrees with us on the critical values."""
        settings = self.settings
        web.check_url(settings.join_url)
        if not settings.token:
            raise Fatal("token is required to join a cluster")
        try:
            self.sponsor = web.introduce(settings.join_url, settings.token, "server")[0]
        except OSError as error:
            raise Fatal(f"preparing server: failed to validate token: {error}") from error
        self._compare()
        try:
            credentials.adopt(settings, self.sponsor.get("/v1-k3s/server-bootstrap"))
        except OSError as error:
            raise Fatal(f"preparing server: failed to bootstrap cluster data: {error}") from error

    def _compare(self):
        settings = self.settings
        try:
            node = web.introduce(settings.join_url, settings.agent_token or settings.token, "node")[0]
            theirs, ours = node.get("/v1-k3s/config"), settings.published()
        except OSError as error:
            log("warning", f"Skipping cluster configuration validation: {error}")
            return
        different = [option for field, option in CRITICAL.items() if ours[field] != theirs[field]]
        for option in different:
            log("warning", f"critical configuration mismatched: {option}")
        if different:
            raise Fatal(
                "preparing server: failed to bootstrap cluster data: failed to validate server configuration: "
                "critical configuration value mismatch between servers"
            )

    def sponsor_members(self):
        return retry(lambda: self.sponsor.get("/db/info")["members"], "Waiting to retrieve etcd cluster member list", 1)


def _client_urls(members):
    return [url for member in members if not member.get("isLearner") for url in member.get("clientURLs", [])]


class Remote(Managed):
    def prepare(self):
        try:
            self.fetch_bootstrap()
        except Fatal as error:
            if "failed to get CA certs" not in str(error) or not credentials.has_authorities(self.settings):
                raise

    def start(self):
        settings = self.settings
        url = f"https://{bracket(urlsplit(settings.join_url).hostname)}:2379"
        balancer = Balancer(settings.config.data, "k3s-etcd-server-load-balancer", settings.loopback, 2379, url)
        self.client = self.connect()

        def learn(members):
            balancer.update([urlsplit(url).netloc for url in _client_urls(members)])

        if self.sponsor:
            learn(self.sponsor_members())
        every(10, lambda: learn(self.client.members()))


class Embedded(Managed):
    def __init__(self, settings):
        super().__init__(settings)
        self.folder = settings.db / "etcd"
        self.peer_url = f"https://{bracket(settings.address)}:2380"
        self.learners = {}

    @property
    def initialised(self):
        return (self.folder / "member/wal").exists()

    @property
    def name(self):
        if not (self.folder / "name").exists():
            write(self.folder / "name", f"{self.settings.host.name}-{secrets.token_hex(4)}")
        return (self.folder / "name").read_text().strip()

    def prepare(self):
        settings = self.settings
        settings.db.mkdir(parents=True, exist_ok=True, mode=0o700)
        (settings.db / "reset-flag").unlink(missing_ok=True)
        if (self.folder / "tombstone").exists():
            log("info", "tombstone file has been detected, removing ${datadir}/server/db to rejoin the cluster")
            self.folder.rename(settings.db / f"etcd-backup-{int(time.time())}")
        if self.initialised:
            log("info", "Managed etcd cluster bootstrap already complete and initialized")
            lacks_keys = settings.config.on("secrets-encryption") and not (settings.root / credentials.KEYS).exists()
            has_files = credentials.has_authorities(settings) and not lacks_keys
            if settings.password != credentials.saved_password(settings) or not has_files:
                self._read_copy()
        elif settings.join_url:
            log("info", "Managed etcd cluster not yet initialized")
            self.fetch_bootstrap()
        elif (settings.db / "state.db").exists():
            self._migrate()

    def _read_copy(self):
        """Check the token and get the CAs with no quorum, from a copy of the data."""
        copy = self.settings.db / "etcd-tmp"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.folder, copy)
        child, client = etcd.start_private(copy, alone=True)
        try:
            self.adopt(client)
        finally:
            child.stop()
            shutil.rmtree(copy)

    def take_over(self, client):
        """Give a private etcd's only member our peer address, so that its data can serve as ours."""
        retry(lambda: client.member("update", ID=client.members()[0]["ID"], peerURLs=[self.peer_url]))

    def _migrate(self):
        """As in k3s, an empty etcd is there before the copy, and a start that finds it does not copy again."""
        db = self.settings.db
        child, client = etcd.start_private(self.folder, self.name)
        self.take_over(client)
        child.stop()
        log("info", "Migrating content from sqlite to etcd")
        child, client = kine.start(db, self.name)
        self.adopt(client)
        self.take_over(client)
        child.stop()
        shutil.rmtree(self.folder / "member")
        (db / kine.BACKING / "member").rename(self.folder / "member")
        shutil.rmtree(db / kine.BACKING)
        (db / "state.db").rename(db / "state.db.migrated")

    def start(self):
        self.client = self.connect()
        if self.initialised:
            log("info", "Starting etcd for existing cluster member")
            self._run({})
        elif self.sponsor:
            cluster = retry(self._enrol, "Waiting for other members to finish joining etcd cluster", 1)
            log("info", f"Starting etcd to join cluster with members [{' '.join(cluster)}]")
            self._run({"initial-cluster": ",".join(cluster), "initial-cluster-state": "existing"})
        else:
            log("info", "Starting etcd for new cluster, cluster-reset=false")
            self._run({"initial-cluster": f"{self.name}={self.peer_url}", "initial-cluster-token": self.name})
        time.sleep(0.3)
        retry(self.client.require_voter, "Failed to test etcd connection")
        retry(self._check_membership, "Failed to test etcd connection", 5)
        log("info", "ETCD server is now running")
        every(1, self._manage_learners)

    def _enrol(self):
        """Add ourselves as a learner, and return the members to start with."""
        remote = self.connect(_client_urls(self.sponsor_members()))
        members, cluster, present = remote.members(), [], False
        for member in members:
            name, url = member.get("name", ""), member["peerURLs"][0]
            if name != self.name and name.rpartition("-")[0] == self.settings.host.name:
                (self.folder / "name").unlink()
                raise Shutdown(
                    "etcd cluster join failed: duplicate node name found, please use a unique name for this node"
                )
            if url == self.peer_url and name in ("", self.name):
                present = True
            elif not name:
                raise OSError("etcdserver: too many learner members in cluster")
            else:
                cluster.append(f"{name}={url}")
        if not present:
            log("info", f"Adding member {self.name}={self.peer_url} to etcd cluster [{' '.join(cluster)}]")
            try:
                remote.member("add", peerURLs=[self.peer_url], isLearner=True)
            except web.Refused as error:
                if "Peer URLs already exists" in str(error):
                    raise Shutdown(f"etcd cluster join failed: {error}") from error
                raise
        return [*cluster, f"{self.name}={self.peer_url}"]

    def _run(self, initial):
        settings, config = self.settings, self.settings.config
        local, address = bracket(settings.loopback), bracket(settings.address)
        exposed = f",http://{address}:2381" if config.on("etcd-expose-metrics") else ""
        options = {
            **etcd.COMMON,
            "name": self.name,
            "data-dir": self.folder,
            "listen-client-urls": f"https://{local}:2379,https://{address}:2379",
            "advertise-client-urls": f"https://{address}:2379",
            "listen-peer-urls": f"https://{local}:2380,{self.peer_url}",
            "initial-advertise-peer-urls": self.peer_url,
            "listen-metrics-urls": f"http://{local}:2381{exposed}",
            "log-level": "warn",
            **initial,
        }
        for prefix, leaf, authority in (("", "server-client", "server-ca"), ("peer-", "peer-server-client", "peer-ca")):
            options[f"{prefix}cert-file"] = self.tls / f"{leaf}.crt"
            options[f"{prefix}key-file"] = self.tls / f"{leaf}.key"
            options[f"{prefix}trusted-ca-file"] = self.tls / f"{authority}.crt"
            options[f"{prefix}client-cert-auth"] = "true"
        Child("etcd", config.arguments("etcd-arg", options), grace=1.5, excuse=(b"permanently removed", self._bury))

    def _bury(self):
        write(self.folder / "tombstone", "")
        log("info", "This node has been removed from the cluster - please restart k3s to rejoin the cluster")

    def _check_membership(self):
        found = [f"{member.get('name', '')}={url}" for member in self.client.members() for url in member["peerURLs"]]
        if f"{self.name}={self.peer_url}" not in found:
            raise OSError(
                f"this server is a not a member of the etcd cluster. Found [{' '.join(found)}], "
                f"expect: {self.name}={self.peer_url}"
            )

    def _manage_learners(self):
        status = self.client.status()
        if status.get("leader") != status["header"]["member_id"]:
            time.sleep(2)
            return
        for member in self.client.members():
            if not member.get("isLearner"):
                continue
            if time.monotonic() - self.learners.setdefault(member["ID"], time.monotonic()) > STALL_LIMIT:
                self.client.member("remove", ID=member["ID"])
                log("warning", f"Removed learner {member.get('name', '')} from etcd cluster")
            elif member.get("name"):
                self.client.member("promote", ID=member["ID"])
                log("info", f"Promoted learner {member['name']}")
