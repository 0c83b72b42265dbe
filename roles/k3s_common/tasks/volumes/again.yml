---
- name: Fetch the volumes
  ansible.builtin.import_tasks: fetch.yml
  vars:
    k3s_common_takers: "{{ k3s_common_restore.hosts }}"

- name: Put the volumes in their places
  keelson.k3s.workflow._stage:
    stage: restore.place_volumes
    options:
      stopped: false
  when: inventory_hostname in k3s_common_restore.hosts and not ansible_check_mode
  any_errors_fatal: true
