---
- name: Survey
  ansible.builtin.import_tasks: survey.yml
  vars:
    k3s_common_reads: true

- name: Compare the hosts with the inventory
  keelson.k3s.workflow._plan:
    planner: status
  run_once: true
  register: k3s_common_plan

- name: Finish
  ansible.builtin.import_tasks: engine/finish.yml
