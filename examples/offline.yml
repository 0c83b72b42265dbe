---
# No host has the internet. First, on a connected machine:
#   ansible-playbook -i examples/offline.yml playbooks/airgap.yml
server:
  hosts:
    server-1: {ansible_host: 192.0.2.1}
agent:
  hosts:
    agent-1: {ansible_host: 192.0.2.21}
all:
  vars:
    ansible_user: ops
    k3s_version: v1.31.4+k3s1
    k3s_airgap_dir: releases
    k3s_airgap_architectures: [amd64, arm64]
    # k3s insists on this where a host has no default route.
    k3s_host_config:
      node-ip: "{{ ansible_host }}"
    k3s_registries:
      mirrors:
        "*":
          endpoint: ["https://registry.example.org:5000"]
      configs:
        registry.example.org:5000:
          auth:
            username: puller
            password: "{{ vault_registry_password }}"
