"""The spellings that users may rely on, for each reader of booleans and durations."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils import parse
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.identity import values as identity
from ansible_collections.keelson.k3s.plugins.module_utils.rancher import features
from ansible_collections.keelson.k3s.plugins.plugin_utils.config import values as config
from ansible_collections.keelson.k3s.plugins.plugin_utils.plan import k3s_ansible

TRUE = [True, 1, "true", "True", "TRUE", "t", "T", "yes", "y", "Y", "on", "1", " Yes\n"]
FALSE = [False, 0, "false", "False", "FALSE", "f", "F", "no", "n", "N", "off", "0", " No\n"]
FLAGS = {
    "variable": lambda value: parse.flag(value, "name"),
    "config": lambda value: config.clean("cluster-init", value),
    "identity": identity.flag,
    "feature": lambda value: features.parse({"fleet": value})["fleet"],
}


@pytest.mark.parametrize("read", [*FLAGS.values(), parse.truth], ids=[*FLAGS, "truth"])
def test_every_reader_takes_every_boolean_word(read):
    assert [word for word in TRUE if read(word) is not True] == []
    assert [word for word in FALSE if read(word) is not False] == []


@pytest.mark.parametrize("reader", FLAGS)
@pytest.mark.parametrize("value", ["maybe", "tru", 2, 1.0, "none", {"on": True}])
def test_other_words_are_no_booleans(reader, value):
    with pytest.raises((KeelsonError, config.BadValueError)):
        FLAGS[reader](value)


def test_a_variable_may_be_blank_or_start_with_a_byte_order_mark():
    assert [parse.flag(value, "name") for value in (None, "", " ", "\ufeffyes")] == [False, False, False, True]
    assert identity.flag("\ufeffyes") is True


def test_k3s_ansibles_switch_has_fewer_words_for_true():
    words = [True, "true", "Yes", "on", 1, "y", "t", "no", None]
    on = [word for word in words if k3s_ansible.for_host({"use_external_database": word}, "server").external_database]
    assert on == words[:5]
