"""What a node replies is of no use to someone who reads Ansible's output."""

import base64
import zlib

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.sealed import pack_request, seal, unpack_request, unseal

REPLY = {"result": {"token": "s3cret é", "files": ["a"] * 100}}


def test_a_request_and_its_reply_arrive_whole():
    request, key = pack_request({"operation": "survey"})
    assert unpack_request(request) == ({"operation": "survey"}, key)
    assert unseal(seal(REPLY, key), key) == REPLY


def test_only_the_requests_key_opens_the_reply():
    (_, key), (_, other) = pack_request({}), pack_request({})
    with pytest.raises(zlib.error):
        unseal(seal(REPLY, key), other)


def test_two_replies_to_one_request_share_no_key_stream():
    _, key = pack_request({})
    first, second = (base64.b64decode(seal(REPLY, key)) for _ in range(2))
    assert first[-16:] != second[-16:]
