# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Removes what the kubelet repeats of a workload: its arguments, environment and output. Any may hold a secret."""

from __future__ import annotations

import re

# The kubelet's own words for a probe over the network. Anything else is what the probe's command printed.
_OVER_NETWORK = r'(?:Get "https?://[^"]*": |HTTP probe failed with statuscode: \d+$|dial tcp [\d\[])'
_IN_EVENTS = (
    (rf"(?s)(probe (?:failed|errored[a-z ]*|warning)):(?! {_OVER_NETWORK}).*", r"\1"),
    (r'(Get "https?://[^"?]*)\?[^"]*', r"\1"),
    (r"(?s)(lifecycle hook) \(.*", r"\1"),
)
_CONTAINER = r"&(?:Ephemeral)?Container(?:Common)?\{"
_ITS_END = r"\} start failed in pod "
# A value with several lines goes on in lines that begin with a tab.
_REST_OF_ENTRY = r".*(?:\n[\t ].*)*"
_IN_LOGS = (
    # A container that cannot start is logged whole. The log may lack the end of that, or its beginning.
    (
        rf"({_CONTAINER}Name:[^,\n]*,Image:[^,\n]*,)"
        rf"(?:(?:(?!{_CONTAINER})[\s\S])*?(?={_ITS_END})|{_REST_OF_ENTRY})",
        r"\1",
    ),
    (rf"\A(?:(?!{_CONTAINER})(?:.|\n[\t ]))*?(?={_ITS_END})", ""),
    (
        rf'("(?:Probe |ExecSync cmd |\w+ lifecycle hook ).*?) (?:output|cmd|execCommand|message)={_REST_OF_ENTRY}',
        r"\1",
    ),
)


def cut_from_event(message: str) -> str:
    """Return an event's message without what a probe or a hook ran or printed."""
    for shape, kept in _IN_EVENTS:
        message = re.sub(shape, kept, message)
    return message


def cut_from_log(lines: list[str]) -> list[str]:
    """Return the log with only the name and image of each container, and no command or output of a probe or hook."""
    log = "\n".join(lines)
    for shape, kept in _IN_LOGS:
        log = re.sub(shape, kept, log)
    return log.split("\n") if lines else []
