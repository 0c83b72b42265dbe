---
- name: Survey
  ansible.builtin.import_tasks: survey.yml
  vars:
    k3s_common_reads: true

- name: Choose a server
  keelson.k3s.workflow._plan:
    planner: backup
  run_once: true
  register: k3s_common_plan

- name: Carry it out
  ansible.builtin.import_tasks: engine/roll.yml

- name: Finish
  ansible.builtin.import_tasks: engine/finish.yml
