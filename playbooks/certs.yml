---
- name: Report on the nodes' certificates and, on request, renew them
  hosts: server:agent
  become: true
  gather_facts: false
  roles:
    - keelson.k3s.node_certs
