---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Back up
  run_once: true
  block:
    - name: Choose a server
      keelson.k3s.workflow._plan:
        planner: backup
      register: k3s_common_backup

    - name: Reach the destination
      keelson.k3s.workflow._stage:
        stage: backup.reach
      delegate_to: "{{ k3s_common_backup.storage_host }}"

- name: Take and store the backup
  run_once: true
  when: not ansible_check_mode
  block:
    - name: Take a snapshot, and fetch its bundle
      keelson.k3s.workflow._stage:
        stage: backup.take
      delegate_to: "{{ k3s_common_backup.server }}"

    - name: Verify it, store it and read it back
      keelson.k3s.workflow._stage:
        stage: backup.store
      delegate_to: "{{ k3s_common_backup.storage_host }}"
      register: k3s_common_stored

    - name: Note the backup on the server
      keelson.k3s.workflow._stage:
        stage: backup.note
      delegate_to: "{{ k3s_common_backup.server }}"
      register: k3s_common_noted

- name: Back up the volumes
  ansible.builtin.include_tasks: backup_volumes.yml
  when: k3s_common_stored.repository | default(false)
  run_once: "{{ not k3s_common_stored.repository | default(false) }}"

- name: End the backup
  run_once: true
  when: not ansible_check_mode
  block:
    - name: Publish the summary
      ansible.builtin.set_stats:
        data:
          k3s_backup: "{{ k3s_common_noted.summary }}"
        aggregate: false

    - name: Report what the backup lacks
      ansible.builtin.fail:
        msg: "{{ k3s_common_noted.failure | default('') or k3s_common_pruned.failure }}"
      when: k3s_common_noted.failure is defined or k3s_common_pruned.failure is defined
