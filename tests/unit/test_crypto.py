"""The one guard for the package `cryptography`."""

import subprocess
import sys

import cryptography
import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.access import crypto

from tests.lab.base import CHECKOUT

USES = [
    lambda: crypto.first_certificate(b""),
    lambda: crypto.public_key(b""),
    lambda: crypto.aes_gcm(bytes(32)),
    lambda: crypto.chacha(bytes(32)),
    lambda: crypto.first_cbc_block(b"", b""),
    lambda: crypto.scrypt(b"", b"", 2),
    lambda: crypto.hkdf(b"", b"", b""),
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("version", [None, "41.0.7"])
def test_a_missing_or_old_package_is_named_with_the_version_of_the_requirements(monkeypatch, use, version):
    if version:
        monkeypatch.setattr(cryptography, "__version__", version)
    else:
        monkeypatch.setitem(sys.modules, "cryptography", None)
    with pytest.raises(KeelsonError) as caught:
        use()
    assert str(caught.value).split("'")[1] in (CHECKOUT / "requirements.txt").read_text().split()


def test_the_package_is_not_loaded_before_it_is_needed():
    code = f"import sys, {crypto.__name__}; print('cryptography' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT / "collections", text=True) == "False\n"
