---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Choose the survivor with the newest data
  keelson.k3s.workflow._plan:
    planner: recover
    keep_surveys: true
  run_once: true
  register: k3s_common_located

- name: Save its data
  keelson.k3s.workflow._stage:
    stage: recover.save
  delegate_to: "{{ k3s_common_located.storage_host }}"
  run_once: true

- name: Restore that
  ansible.builtin.include_tasks: restore_cluster.yml
  when: not ansible_check_mode

- name: Publish the recovery's summary
  ansible.builtin.set_stats:
    data:
      k3s_recover:
        survivor: "{{ k3s_common_located.storage_host }}"
    aggregate: false
  run_once: true
