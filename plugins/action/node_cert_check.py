# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The controller's half of node_cert_check: the node reads and compares keys, and the verdict is reached here."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils.errors import KeelsonError
from ..module_utils.node.certs import cert_renewal, cert_scan
from ..module_utils.node.certs.cert_pair import RENEW_BEFORE
from ..module_utils.parse import text
from ..module_utils.wire import Certificates
from ..plugin_utils.features.certs import window
from ..plugin_utils.operations.certs import judge, request
from ..plugin_utils.operations.certs.due import due
from ..plugin_utils.releases.version import Version
from ..plugin_utils.run.action import Action

_WAYS = ("cert_path", "kubelet_command", "data_dir", "installed")


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "cert_path": {"type": "str"},
        "key_path": {"type": "str"},
        "kubelet_command": {"type": "raw"},
        "data_dir": {"type": "str"},
        "installed": {"type": "bool"},
        "kubeconfigs": {"type": "list", "elements": "str"},
        "k3s_version": {"type": "str"},
        "hostname": {"type": "str"},
        "addresses": {"type": "list", "elements": "str"},
        "renew_before": {"type": "str"},
    }
    ARGUMENT_RULES: ClassVar[dict[str, Any]] = {
        "mutually_exclusive": [_WAYS, ("key_path", *_WAYS[1:])],
        "required_one_of": [_WAYS],
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        renew_before = window.duration(args["renew_before"], "renew_before")
        addresses = request.addresses(args["addresses"])
        found: Certificates
        facts = {}
        if args["installed"]:
            scan = self.call(cert_renewal.look)
            found, facts = scan, {"role": scan["role"]}
            default = window.of_k3s(Version.parse(scan["version"]) if scan["version"] else None)
        elif text(args["data_dir"]):
            found, default = self._scan(args, ask_version=renew_before is None)
        elif paths := request.pair_paths(args):
            found, default = self.call(cert_scan.pair, cert_path=paths[0], key_path=paths[1]), RENEW_BEFORE
        else:
            note = "The command line lacks --tls-cert-file or --tls-private-key-file, so there is no pair to check."
            return {"needs_regeneration": False, "certificates": [], "msg": note}
        seconds = default if renew_before is None else renew_before
        verdicts = judge.judge(found["entries"], found["clock"], seconds, text(args["hostname"]), addresses)
        renewable = due(verdicts) if facts or text(args["data_dir"]) else []
        return {
            "needs_regeneration": any(verdict["reasons"] for verdict in verdicts),
            "certificates": [{**judge.public(each), "renewable": each in renewable} for each in verdicts],
            "checked_at": judge.stamp(int(found["clock"])),
            **facts,
            "renew_before": seconds,
        }

    def _scan(self, args: dict[str, Any], ask_version: bool) -> tuple[Certificates, int]:
        data_dir = text(args["data_dir"])
        version = Version.parse(args["k3s_version"]) if text(args["k3s_version"]) else None
        kubeconfigs = args["kubeconfigs"] and [text(path) for path in args["kubeconfigs"] if text(path)]
        found = self.call(
            cert_scan.folder, data_dir=data_dir, kubeconfigs=kubeconfigs, ask_version=ask_version and not version
        )
        if not found["entries"]:
            raise KeelsonError(
                f"{self.host} has no k3s certificates that this user can see in {data_dir}. "
                "data_dir is the folder that holds server/ or agent/, usually /var/lib/rancher/k3s, and needs `become`."
            )
        return found, window.of_k3s(version or (Version.parse(found["version"]) if found["version"] else None))
