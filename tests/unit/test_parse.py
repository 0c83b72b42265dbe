"""The spellings that users may rely on, for each reader of booleans and durations."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils import parse
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.identity import values as identity
from ansible_collections.keelson.k3s.plugins.module_utils.identity import wanted
from ansible_collections.keelson.k3s.plugins.module_utils.rancher import features
from ansible_collections.keelson.k3s.plugins.plugin_utils.config import values as config
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.certs import window
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.other_tools import tools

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
    on = [word for word in words if tools.for_host({"use_external_database": word}, "server").external_database]
    assert on == words[:5]


WAITS = pytest.mark.parametrize("read", [lambda value: parse.seconds(value, "name"), wanted.timeout])


@WAITS
def test_the_limit_of_a_wait(read):
    spellings = {300: 300, " 007\n": 7, "\ufeff90s": 90, "5m": 300, "5  M": 300, "999999": 999999, "1h30m": 5400}
    spellings.update({"999999h": 999999 * 3600, "1.5h": 5400, "10 minutes": 600})
    assert {word: read(word) for word in spellings} == spellings


@WAITS
@pytest.mark.parametrize("word", [None, "", 0, "0m", "0.1s", -5, "-5m", 1.5, True, "5ms", "1h30", "1 2m", "1000000h"])
def test_what_is_no_limit_of_a_wait(read, word):
    with pytest.raises(KeelsonError, match=r"is '.*'\. Write a number of seconds above 0"):
        read(word)


def test_a_certificates_window():
    spellings = {None: None, "": None, 0: 0, "0d": 0, "72H": 259200, "1d12h": 129600, "1.5 days": 129600}
    spellings.update({"1 week 1 day": 691200, "2w": 1209600, "1 hour 2 minutes 3 seconds": 3723, "1minute1second": 61})
    spellings.update({"30m1h": 5400, "1.4s": 1, "999999999w": 999999999 * 604800})
    assert {word: window.duration(word, "name") for word in spellings} == spellings


@pytest.mark.parametrize("word", [30, "-1d", "d", "1 month", "1ms", "1 2d", "1d,2h", "1y", "1" * 200 + "d"])
def test_what_is_no_window(word):
    with pytest.raises(KeelsonError, match="with its unit"):
        window.duration(word, "name")


def test_k3s_gets_gos_durations_as_they_were_written():
    for word in ("0", "-0", "+5m", "-1h", "1h30m", ".5s", "1.s", "3ms2us1ns", "1\u00b5s", "1\u03bcs", "2562047h"):
        assert config.clean("etcd-s3-timeout", word) == word
    for word in ("300", "1d", "1H", "1h 30m", "5 minutes", "--1s", "2562048h", ""):
        with pytest.raises(config.BadValueError, match="not a duration"):
            config.clean("etcd-s3-timeout", word)
