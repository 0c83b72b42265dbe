# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where things are on a node."""

from __future__ import annotations

BINARY = "/usr/local/bin/k3s"
# A new binary waits beside the old one, so that a rename at the node's turn is all that is left to do.
STAGED_BINARY = "/usr/local/bin/.k3s.staged"
TOOL_LINKS = ("/usr/local/bin/kubectl", "/usr/local/bin/crictl", "/usr/local/bin/ctr")
CONFIG_DIR = "/etc/rancher/k3s"
CONFIG = f"{CONFIG_DIR}/config.yaml"
KUBELET_FILE = f"{CONFIG_DIR}/keelson-kubelet.yaml"
RECORD = f"{CONFIG_DIR}/keelson.json"
NODE_DIR = "/etc/rancher/node"
DEFAULT_DATA_DIR = "/var/lib/rancher/k3s"
# In the data directory. The service does not start without it.
DATA_MARKER = "agent/keelson-data-is-here"
SERVICES = {"server": "k3s", "agent": "k3s-agent"}


def unit_path(role: str) -> str:
    return f"/etc/systemd/system/{SERVICES[role]}.service"
