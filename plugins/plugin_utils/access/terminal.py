# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Shows the operator a table or a line of progress."""

from __future__ import annotations

from ansible import constants
from ansible.utils.display import Display


def show(text: str) -> None:
    """Print the text. Under a callback that writes JSON it goes to standard error, so that the output can be parsed."""
    callback = str(constants.config.get_config_value("DEFAULT_STDOUT_CALLBACK"))
    Display().display(text, stderr=callback.endswith(("json", "jsonl")))
