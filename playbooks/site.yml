---
- name: Bring the k3s cluster to what the inventory says
  hosts: server:agent
  become: true
  gather_facts: false
  roles:
    - keelson.k3s.k3s_common
