---
# One host of each cluster does these. Their results reach the others by the lookup.
- name: Back up the datastore
  run_once: "{{ k3s_common_round is not defined }}"
  when: lookup('keelson.k3s._run', 'leads')
  block:
    - name: Reach the destination
      keelson.k3s.workflow._stage:
        stage: backup.reach
      delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').storage_host }}"

    - name: Take and store the backup
      when: not ansible_check_mode
      block:
        - name: Take a snapshot, and fetch its bundle
          keelson.k3s.workflow._stage:
            stage: backup.take
          delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').server }}"

        - name: Verify it, store it and read it back
          keelson.k3s.workflow._stage:
            stage: backup.store
          delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').storage_host }}"

        - name: Note the backup on the server
          keelson.k3s.workflow._stage:
            stage: backup.note
          delegate_to: "{{ lookup('keelson.k3s._run', 'returned', 'plan').server }}"

- name: Back up the volumes
  ansible.builtin.include_tasks: backup_volumes.yml
  when: lookup('keelson.k3s._run', 'returned', 'backup.store').repository | default(false)
