"""The proxy that Rancher's clients take is the one that urllib would."""

import os
import urllib.request
from urllib.parse import urlsplit

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.transport import authority, login, process_proxy

URL = "https://rancher.lan.invalid:8443/v3"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("name", ["https_proxy", "HTTPS_PROXY"])
@pytest.mark.parametrize(
    "value",
    [
        "proxy:3128",
        "http://proxy:3128/",
        "https://proxy:3128",
        "http://proxy",
        "http://[::1]:3128",
        "ops:s3cr%2Ft@proxy:3128",
        "http://ops:s3/c?r#t:[x]@proxy:3128",
        "http://ops@example:s3cr@t@proxy:3128",
    ],
)
def test_a_proxy_is_read_as_urllib_reads_it(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    theirs = urllib.request.Request(URL)
    urllib.request.ProxyHandler({}).proxy_open(theirs, value, "https")
    ours = process_proxy(urlsplit(URL))
    assert authority(ours) == authority(urlsplit(f"https://{theirs.host}"))
    assert login("Proxy-authorization", ours) == theirs.headers


@pytest.mark.parametrize("no_proxy", ["*", "a, .lan.invalid", "rancher.lan.invalid:8443"])
def test_no_proxy(monkeypatch, no_proxy):
    monkeypatch.setenv("https_proxy", "http://proxy:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert process_proxy(urlsplit(URL)) is None


@pytest.mark.parametrize("value", ["http://ops:s3cr", "http://ops:s3cr@", "http://ops:s3cr@[x"])
def test_a_bad_proxy_is_refused_without_its_password(monkeypatch, value):
    monkeypatch.setenv("https_proxy", value)
    with pytest.raises(KeelsonError, match="https_proxy is not") as caught:
        process_proxy(urlsplit(URL))
    assert "s3cr" not in str(caught.value)
