# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documentation shared by the modules that talk to the Kubernetes API."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - A kubeconfig, as a path on the host that runs the task, or as its content.
      - On the controller, a relative path starts at the playbook's folder. The filter C(realpath) makes it start where
        you run Ansible, as that of C(k3s_kubeconfig) does.
      - The default is E(K8S_AUTH_KUBECONFIG), then E(KUBECONFIG), then C(~/.kube/config).
        None is read for O(host) alone.
    type: raw
  context:
    description: The kubeconfig's context to use, in place of its current one. Also E(K8S_AUTH_CONTEXT).
    type: str
  host:
    description: The URL of the API. Also E(K8S_AUTH_HOST).
    type: str
  api_key:
    description: A bearer token. Also E(K8S_AUTH_API_KEY).
    type: str
  ca_cert:
    description: The path of the CA that signed the API's certificate. Also E(K8S_AUTH_SSL_CA_CERT).
    type: path
  client_cert:
    description: The path of a client certificate. Also E(K8S_AUTH_CERT_FILE).
    type: path
  client_key:
    description: The path of the client certificate's key. Also E(K8S_AUTH_KEY_FILE).
    type: path
  validate_certs:
    description:
      - Whether to verify the API's certificate, which is done unless the kubeconfig says not to.
      - Also E(K8S_AUTH_VERIFY_SSL).
    type: bool
  api_timeout:
    description: How many seconds to wait for the API to come up.
    type: int
    default: 30
requirements:
  - The Python package C(kubernetes), on the host that runs the task.
"""
