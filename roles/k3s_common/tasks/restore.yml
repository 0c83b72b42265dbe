---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Check that the restore is confirmed and possible
  keelson.k3s.workflow._plan:
    planner: restore.locate
    keep_surveys: true
  run_once: true
  register: k3s_common_located

- name: Restore only some volumes
  ansible.builtin.include_tasks: restore_volumes.yml
  when: k3s_common_located.volumes_only

- name: Restore the cluster
  ansible.builtin.include_tasks: restore_cluster.yml
  when: not k3s_common_located.volumes_only
