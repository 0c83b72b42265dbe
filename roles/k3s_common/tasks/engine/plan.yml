---
- name: Survey
  ansible.builtin.import_tasks: ../survey.yml

- name: Look for backups of an earlier cluster
  keelson.k3s.workflow._stage:
    stage: backup.look_for_earlier
    options:
      host: "{{ k3s_common_storage.host }}"
  delegate_to: "{{ k3s_common_storage['on'] }}"
  run_once: true
  loop: "{{ query('keelson.k3s._run', 'storage_hosts') }}"
  loop_control:
    loop_var: k3s_common_storage
    label: "{{ k3s_common_storage.host }}"

- name: Plan
  keelson.k3s.workflow._plan:
    planner: site
  run_once: true
  register: k3s_common_plan
