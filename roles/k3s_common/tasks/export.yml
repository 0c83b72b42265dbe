---
- name: Survey
  ansible.builtin.import_tasks: survey.yml
  vars:
    k3s_common_reads: true

- name: Write the variables
  keelson.k3s.workflow._plan:
    planner: export
  run_once: true
  register: k3s_common_plan

- name: Publish the summary
  ansible.builtin.set_stats:
    data:
      k3s_export: "{{ k3s_common_plan.path }}"
    aggregate: false
  run_once: true
