---
- name: Lead the cluster to a Rancher that runs beside it
  hosts: control
  become: true
  gather_facts: false
  vars:
    k3s_servers: "{{ groups['control'] }}"
    rancher_version: 2.14.4
    rancher_external_host: "{{ groups['workers'] | first }}"
    rancher_timeout: 30
  roles:
    - keelson.k3s.rancher
