---
- name: Survey
  ansible.builtin.import_tasks: survey.yml
  vars:
    k3s_common_reads: true

- name: Plan the verification
  keelson.k3s.workflow._plan:
    planner: verify
  run_once: true
  register: k3s_common_plan

- name: Carry it out
  ansible.builtin.import_tasks: engine/roll.yml

- name: Finish
  ansible.builtin.import_tasks: engine/finish.yml
