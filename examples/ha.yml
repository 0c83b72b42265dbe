---
# Three servers on embedded etcd behind a virtual IP, and two agents.
server:
  hosts:
    server-1: {ansible_host: 192.0.2.1}
    server-2: {ansible_host: 192.0.2.2}
    server-3: {ansible_host: 192.0.2.3}
agent:
  hosts:
    agent-1: {ansible_host: 192.0.2.21}
    agent-2:
      ansible_host: 192.0.2.22
      k3s_labels: {example.org/gpu: "true"}
      k3s_taints: ["dedicated=gpu:NoSchedule"]
all:
  vars:
    ansible_user: ops
    k3s_version: v1.31.4+k3s1
    k3s_cluster_name: shop
    k3s_vip: 192.0.2.10
    # Where a firewall is on, this lets a new agent join by --limit.
    k3s_firewall_members: [192.0.2.0/24]
    k3s_config:
      kubelet-arg: [max-pods=150]
    k3s_server_config:
      tls-san: [api.example.org]
    # For playbooks/backup.yml.
    k3s_backup_to: ~/backups/k3s
    k3s_backup_keep: 14
