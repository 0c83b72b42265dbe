---
- name: Reach the cluster
  ansible.builtin.import_role:
    name: keelson.k3s.k3s_common
    tasks_from: cluster_access.yml

- name: Check the settings against the cluster
  keelson.k3s.workflow._rancher:
    step: check
  delegate_to: "{{ k3s_common_access.server | default(inventory_hostname) }}"
  run_once: "{{ k3s_common_round is not defined }}"
  register: __rancher_plan

- name: Set up Rancher
  ansible.builtin.include_tasks: "{{ __rancher_plan.mode }}.yml"
  run_once: "{{ k3s_common_round is not defined }}"
  when: not __rancher_plan.no_cluster
