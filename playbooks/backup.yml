---
- name: Find the nodes
  ansible.builtin.import_playbook: _nodes.yml

- name: Back up the cluster's datastore, token and volumes
  hosts: "{{ query('keelson.k3s._inventory', 'hosts') }}"
  become: true
  gather_facts: false
  tasks:
    - name: Check the inventory
      ansible.builtin.import_tasks: tasks/inventory.yml

    - name: Take, store and check a backup
      ansible.builtin.include_role:
        name: keelson.k3s.k3s_common
        tasks_from: backup.yml
      when: lookup('keelson.k3s._run', 'expect_survey')
