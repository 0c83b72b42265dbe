---
- name: Survey
  ansible.builtin.import_tasks: ../survey.yml
  vars:
    k3s_common_purpose: health

- name: Judge the clusters' health
  keelson.k3s.workflow._plan:
    planner: fleet
  run_once: true
