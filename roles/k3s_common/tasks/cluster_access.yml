---
# Leaves k3s_common_access.server, to which a role delegates its modules. In a fleet's round, one host of each
# cluster includes the role, so that none of its tasks has run_once.
- name: Find a live server
  keelson.k3s.workflow._cluster_access:
    servers: "{{ k3s_common_candidates }}"
  vars:
    k3s_common_candidates: >-
      {{ query('keelson.k3s._run', 'servers') or [inventory_hostname] }}
  delegate_to: "{{ k3s_common_candidate }}"
  run_once: "{{ k3s_common_round is not defined }}"
  loop: "{{ k3s_common_candidates }}"
  loop_control:
    loop_var: k3s_common_candidate
  register: k3s_common_search

- name: Remember which one answered
  ansible.builtin.set_fact:
    k3s_common_access:
      server: "{{ k3s_common_search.results[-1].server }}"
  run_once: "{{ k3s_common_round is not defined }}"
