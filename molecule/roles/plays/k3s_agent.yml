---
- name: Join the workers
  hosts: workers
  become: true
  gather_facts: false
  vars:
    k3s_servers: "{{ groups['control'] }}"
  roles:
    - keelson.k3s.k3s_agent
