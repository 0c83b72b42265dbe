---
- name: Remove the volumes' work folders
  keelson.k3s.workflow._stage:
    stage: restore.tidy_volumes
  when: inventory_hostname in k3s_common_restored.hosts

- name: Pin the volumes that came to another node
  keelson.k3s.workflow._stage:
    stage: restore.pin_volumes
  delegate_to: "{{ k3s_common_restored.server }}"
  run_once: true
