---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Check that the restore is confirmed and possible
  keelson.k3s.workflow._plan:
    planner: restore.locate
    keep_surveys: true
  run_once: true
  register: k3s_common_located

- name: Restore
  ansible.builtin.include_tasks: restore_{{ 'volumes' if k3s_common_located.volumes_only else 'cluster' }}.yml
