# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rancher_node_config
short_description: Fetch an RKE1 node's plan from Rancher and carry it out
description:
  - One pass of the node-config client in Rancher's agent, for the RKE1 nodes that Rancher up to 2.11 manages.
    A k3s node never gets a plan, and Rancher 2.12 has no such endpoint.
  - Checks the kubelet's serving certificate as M(keelson.k3s.node_cert_check) does, and asks at most once
    for a new one.
  - Writes the plan's certificates and files atomically with mode 0600, runs its processes as Docker containers, and
    acknowledges its node version. The node must have registered already.
author: The keelson.k3s maintainers (!UNKNOWN)
options:
  server:
    description: Rancher's https address. Only the host and port count. Its certificate is always verified.
    type: str
    required: true
  token:
    description: The cluster's registration token. It reaches no output.
    type: raw
    required: true
  ca_path:
    description:
      - A file on the node with the only CAs to trust.
      - By default the system's, and C(/etc/kubernetes/ssl/certs/serverca) if it exists.
    type: str
  hostname:
    description: The name under which the node registered. The kubelet's certificate must list it.
    type: str
    required: true
  address:
    description: The node's address. The kubelet's certificate must list it.
    type: str
  internal_address:
    description: The node's address within the cluster, if it has another. The certificate must list it too.
    type: str
  roles:
    description: Any of V(etcd), V(controlplane) and V(worker).
    type: list
    elements: str
    default: [worker]
  labels:
    description: The node's labels, as a mapping or as C(key=value,key).
    type: raw
  taints:
    description: The node's taints, each like C(key=value:NoSchedule).
    type: list
    elements: str
  certs_only:
    description: Write the certificates and files, but touch no container and acknowledge nothing.
    type: bool
    default: false
  docker_host:
    description: Docker's Unix socket. By default E(DOCKER_HOST) on the node, or V(unix:///var/run/docker.sock).
    type: str
  timeout:
    description: The limit on the whole pass, image pulls included, in seconds or like V(10m).
    type: str
    default: "300"
  retry_delay:
    description: The seconds between tries after an error. While Rancher says to wait, it is at most 2.
    type: float
    default: 5
attributes:
  check_mode:
    description: Fetches the plan with a request of which Rancher stores nothing, and lists what would be done.
    support: full
  diff_mode:
    description: The files hold keys, so only their paths are shown, in RV(actions).
    support: none
"""

EXAMPLES = r"""
- name: Bring an RKE1 worker to Rancher's plan
  keelson.k3s.rancher_node_config:
    server: https://rancher.example.org
    token: "{{ vault_registration_token }}"
    hostname: worker-1
    address: 192.0.2.21
  become: true
"""

RETURN = r"""
actions:
  description: What was done, or would be, in order. After a failure, what was done before it.
  returned: once the pass has begun
  type: list
  elements: str
interval:
  description: The seconds after which Rancher wants the next pass.
  returned: once the pass has begun
  type: int
has_plan:
  description: Whether Rancher had any certificate, file or process for the node.
  returned: once the pass has begun
  type: bool
cluster_name:
  description: The cluster's ID in Rancher, or empty.
  returned: once the pass has begun
  type: str
node_version:
  description: The version that Rancher wanted acknowledged, or 0.
  returned: once the pass has begun
  type: int
certificate_reasons:
  description: Why the kubelet's certificate needed regenerating, named as by M(keelson.k3s.node_cert_check).
  returned: once the pass has begun
  type: list
  elements: str
regeneration_requested:
  description: Whether Rancher was asked for a new kubelet certificate.
  returned: once the pass has begun
  type: bool
not_found:
  description: V(node) or V(cluster).
  returned: when the task fails because Rancher does not know that
  type: str
"""
