# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_cert_check
short_description: Tell whether a node's certificates need regenerating
description:
  - Checks one certificate and its key, or every certificate of a k3s server or agent, and reports every reason that
    applies. A damaged file is a reason, not a failure.
  - Reads RSA, EC and Ed25519, in PEM or DER, up to 1 MiB a file. In a chain, the first certificate counts.
  - It only reads, works with k3s stopped, and needs no Python package on the node. No private key leaves the node.
author: The keelson.k3s maintainers (!UNKNOWN)
requirements:
  - netaddr and cryptography, on the controller
options:
  cert_path:
    description: The certificate of one pair. Give this with O(key_path), or else O(kubelet_command), O(data_dir)
      or O(installed).
    type: str
  key_path:
    description: The private key of that pair.
    type: str
  kubelet_command:
    description:
      - A kubelet's command line, as text or a list, whose C(--tls-cert-file) and C(--tls-private-key-file) name the
        pair. Without both flags there is nothing to check.
    type: raw
  data_dir:
    description:
      - k3s's data dir, usually V(/var/lib/rancher/k3s). Its leaves, its CAs, etcd's, the dynamic listener's and those
        inside kubeconfigs are checked, each against its own CA.
    type: str
  installed:
    description:
      - Check the k3s that is installed on the host, wherever its data dir is, and what its ports present too.
      - A host without k3s has no certificates, which is no failure.
    type: bool
  kubeconfigs:
    description:
      - With O(data_dir), kubeconfigs outside it to check too.
      - By default C(/etc/rancher/k3s/k3s.yaml), if O(data_dir) is the usual one.
    type: list
    elements: str
  k3s_version:
    description: With O(data_dir), the release whose renewal window applies. By default the installed one.
    type: str
  hostname:
    description:
      - A name that the pair, or with O(data_dir) the kubelet's serving certificate, must list, in any letter case.
      - Without it, names are not checked.
    type: str
  addresses:
    description: IP addresses that the same certificate must list, in any spelling. Without them, none is checked.
    type: list
    elements: str
  renew_before:
    description:
      - A certificate with less than this left is V(expiring). Write it with a unit, like V(72h) or V(30d).
      - By default V(72h) for one pair, and k3s's own window of 90 or 120 days for O(data_dir).
    type: str
attributes:
  check_mode:
    description: It never changes anything.
    support: full
  diff_mode:
    description: There is no difference to show.
    support: none
"""

EXAMPLES = r"""
- name: Check the kubelet's serving certificate
  keelson.k3s.node_cert_check:
    cert_path: /var/lib/rancher/k3s/agent/serving-kubelet.crt
    key_path: /var/lib/rancher/k3s/agent/serving-kubelet.key
    hostname: agent-1
    addresses: [192.0.2.21]
  become: true

- name: Fail if any certificate of the node has under 30 days left
  keelson.k3s.node_cert_check:
    data_dir: /var/lib/rancher/k3s
    renew_before: 30d
  become: true
  register: node
  failed_when: node is failed or node.needs_regeneration
"""

RETURN = r"""
needs_regeneration:
  description: Whether any certificate has a reason.
  returned: success
  type: bool
renew_before:
  description: The window that was applied, in seconds.
  returned: when there was something to check
  type: int
checked_at:
  description: The node's clock, in ISO 8601 and UTC.
  returned: when there was something to check
  type: str
role:
  description: V(server) or V(agent). A host without k3s counts as an agent, and has no RV(certificates).
  returned: with O(installed)
  type: str
certificates:
  description: Those that cannot be read first, then the others by expiry.
  returned: success
  type: list
  elements: dict
  contains:
    path: {description: The file., type: str}
    field: {description: "Within a kubeconfig, the field; otherwise null.", type: str}
    kind:
      description: V(leaf), V(ca), V(listener), V(static) for a listener's own, V(kubeconfig), V(served) for
        what a port presents, or V(other).
      type: str
    subject: {description: The common name., type: str}
    issuer: {description: The issuer's common name., type: str}
    not_before: {description: "The start, in ISO 8601 and UTC; null if it cannot be read.", type: str}
    not_after: {description: "The end, likewise.", type: str}
    days_left: {description: "Whole days by the node's clock, negative once expired; null if unknown.", type: int}
    reasons:
      description:
        - Any of V(missing), V(unreadable), V(key_mismatch), V(expired), V(expiring), V(not_yet_valid),
          V(hostname_mismatch), V(address_mismatch) and V(wrong_issuer).
      type: list
      elements: str
    renewable: {description: "Whether the role node_certs would renew it. Never for one pair.", type: bool}
    detail: {description: The reasons in words., type: str}
"""
