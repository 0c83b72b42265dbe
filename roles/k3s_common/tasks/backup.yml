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

    - name: Note the time on the server
      keelson.k3s.workflow._stage:
        stage: backup.note
        options:
          where: "{{ k3s_common_stored.summary.location }}"
      delegate_to: "{{ k3s_common_backup.server }}"

    - name: Publish the summary
      ansible.builtin.set_stats:
        data:
          k3s_backup: "{{ k3s_common_stored.summary }}"
        aggregate: false
