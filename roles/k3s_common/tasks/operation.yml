---
# For an operation whose plan is all that it does, as with stop, reboot and compact.
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Plan
  keelson.k3s.workflow._plan:
    planner: "{{ k3s_common_operation }}"
  run_once: true
  register: k3s_common_plan

- name: Roll out
  ansible.builtin.import_tasks: engine/roll.yml

- name: Finish
  ansible.builtin.import_tasks: engine/finish.yml
