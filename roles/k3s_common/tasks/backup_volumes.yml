---
- name: Open the volumes' repository
  keelson.k3s.workflow._stage:
    stage: backup.open_repository
    options:
      rights: [add, prune]
  delegate_to: "{{ k3s_common_backup.storage_host }}"
  run_once: true

- name: Prepare it
  keelson.k3s.workflow._stage:
    stage: backup.create_repository
  delegate_to: "{{ k3s_common_backup.server }}"
  run_once: true

- name: Copy the volumes
  keelson.k3s.workflow._stage:
    stage: backup.copy
  when: inventory_hostname in k3s_common_stored.hosts

- name: Record and prune
  run_once: true
  block:
    - name: Record the volumes in the bundle
      keelson.k3s.workflow._stage:
        stage: backup.record
      delegate_to: "{{ k3s_common_backup.storage_host }}"

    - name: Note them on the server
      keelson.k3s.workflow._stage:
        stage: backup.note
      delegate_to: "{{ k3s_common_backup.server }}"
      register: k3s_common_noted

    - name: Prune the volumes of older backups
      keelson.k3s.workflow._stage:
        stage: backup.prune_repository
      delegate_to: "{{ k3s_common_backup.server }}"
      register: k3s_common_pruned

    - name: Close the volumes' repository
      keelson.k3s.workflow._stage:
        stage: backup.close_repository
      delegate_to: "{{ k3s_common_backup.storage_host }}"
