---
- name: Find the nodes
  ansible.builtin.import_playbook: _nodes.yml

- name: Give the datastore's free space back
  hosts: "{{ query('keelson.k3s._inventory', 'hosts') }}"
  become: true
  gather_facts: false
  tasks:
    - name: Check the inventory
      ansible.builtin.import_tasks: tasks/inventory.yml

    - name: Survey, plan and compact
      ansible.builtin.include_role:
        name: keelson.k3s.k3s_common
        tasks_from: operation.yml
      when: lookup('keelson.k3s._run', 'expect_survey')
      vars:
        k3s_common_operation: compact
