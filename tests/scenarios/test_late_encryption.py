"""Three servers that began without secrets-encryption get it. The tests go in order."""

import pytest

from tests.lab import kube, standin
from tests.lab.release import Release
from tests.left_out import left_out
from tests.scenarios.driver import Site, flat, variables_of
from tests.scenarios.test_backup import BACKUP, SERVER, restore, write, written
from tests.scenarios.witness import witnessed

pytestmark = pytest.mark.long
SERVERS, FIRST_RELEASE = ["server-1", "server-2", "server-3"], "v1.34.3+k3s3"
NO_KEY = "Secrets are not encrypted yet."


@pytest.fixture(scope="module")
def site(module_lab_up, release):
    if release.is_standin:
        release = Release(standin.build(FIRST_RELEASE), FIRST_RELEASE, True)
    elif release.is_before("v1.35.1"):
        left_out("k3s cannot turn on encryption for several servers")
    made = Site(module_lab_up(*SERVERS), SERVERS, variables=variables_of(release))
    made.variables["k3s_server_config"] = {"secrets-encryption": False}
    made.run()
    write(made, "plain")
    made.variables["k3s_server_config"] = {"secrets-encryption": True}
    return made


def in_etcd(site):
    """Return how many Secrets etcd holds in the clear, and how many encrypted."""
    tls = f"{SERVER}/tls/etcd"
    etcdctl = f"{kube.binaries(kube.KUBECTL_VERSION)}/etcdctl --endpoints=https://127.0.0.1:2379"
    etcdctl += f" --cacert={tls}/server-ca.crt --cert={tls}/client.crt --key={tls}/client.key"
    values = site.lab.hosts["server-1"].run(f"{etcdctl} get --prefix --print-value-only /registry/secrets/").stdout
    return values.count("k8s\0"), values.count("k8s:enc:aescbc:")


def test_site_gives_every_server_the_same_file_and_says_what_is_left(site):
    with witnessed(site):
        assert NO_KEY in flat(site.run())
    files = {host.run(f"cat {SERVER}/cred/encryption-config.json").stdout for host in site.lab.hosts.values()}
    assert len(files) == 1
    clear, encrypted = in_etcd(site)
    assert clear and not encrypted
    site.assert_settled()


def test_the_rotation_makes_the_first_key_and_leaves_no_secret_in_the_clear(site):
    with witnessed(site):
        site.run(playbook="playbooks/rotate_encryption_keys.yml")
    clear, encrypted = in_etcd(site)
    assert encrypted and not clear
    assert NO_KEY not in flat(site.run())


def test_a_backup_of_that_restores(site):
    folder = str(site.lab.folder / "backups")
    site.run(playbook=BACKUP, k3s_backup_to=folder)
    for host in site.lab.hosts.values():
        host.wipe()
    restore(site, folder)
    assert written(site) == ["plain"]
