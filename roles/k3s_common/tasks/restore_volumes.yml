---
- name: Verify the backup, and find the claims
  keelson.k3s.workflow._stage:
    stage: restore.choose_volumes
  delegate_to: "{{ k3s_common_located.storage_host }}"
  run_once: true
  register: k3s_common_volumes

- name: Check that their pods would start again
  keelson.k3s.workflow._stage:
    stage: restore.check_pods
  delegate_to: "{{ k3s_common_located.server }}"
  run_once: true

- name: Fetch the volumes
  ansible.builtin.import_tasks: volumes/fetch.yml
  vars:
    k3s_common_takers: "{{ k3s_common_volumes.hosts }}"

- name: Replace the data
  when: not ansible_check_mode
  any_errors_fatal: true
  block:
    - name: Put the volumes in their places
      keelson.k3s.workflow._stage:
        stage: restore.place_volumes
        options:
          stopped: false
      when: inventory_hostname in k3s_common_volumes.hosts

    - name: Restart their pods
      keelson.k3s.workflow._stage:
        stage: restore.restart_pods
      delegate_to: "{{ k3s_common_located.server }}"
      run_once: true

    - name: Remove the volumes' work folders
      keelson.k3s.workflow._stage:
        stage: restore.tidy_volumes
      when: inventory_hostname in k3s_common_volumes.hosts

    - name: Publish the restore's summary
      ansible.builtin.set_stats:
        data:
          k3s_restore: "{{ k3s_common_volumes.summary }}"
        aggregate: false
      run_once: true
