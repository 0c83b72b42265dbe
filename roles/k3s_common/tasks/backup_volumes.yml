---
- name: Open and prepare
  run_once: "{{ k3s_common_round is not defined }}"
  when: lookup('keelson.k3s._run', 'leads')
  block:
    - name: Open the volumes' repository
      keelson.k3s.workflow._stage:
        stage: backup.open_repository
        options:
          rights: [add, prune]
      delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').storage_host }}"

    - name: Prepare it
      keelson.k3s.workflow._stage:
        stage: backup.create_repository
      delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').server }}"

- name: Copy the volumes
  keelson.k3s.workflow._stage:
    stage: backup.copy
  when: inventory_hostname in lookup('keelson.k3s._run', 'returned', 'backup.store').hosts

- name: Record and prune
  run_once: "{{ k3s_common_round is not defined }}"
  when: lookup('keelson.k3s._run', 'leads')
  block:
    - name: Record the volumes in the bundle
      keelson.k3s.workflow._stage:
        stage: backup.record
      delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').storage_host }}"

    - name: Note them on the server
      keelson.k3s.workflow._stage:
        stage: backup.note
      delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').server }}"

    - name: Prune the volumes of older backups
      keelson.k3s.workflow._stage:
        stage: backup.prune_repository
      delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').server }}"

    - name: Close the volumes' repository
      keelson.k3s.workflow._stage:
        stage: backup.close_repository
      delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').storage_host }}"
