---
- name: Find the nodes
  ansible.builtin.import_playbook: _nodes.yml

- name: Reboot the nodes, rolling and drained
  hosts: "{{ query('keelson.k3s._inventory', 'hosts') }}"
  become: true
  gather_facts: false
  tasks:
    - name: Check the inventory
      ansible.builtin.import_tasks: tasks/inventory.yml

    - name: Survey, plan and reboot
      ansible.builtin.include_role:
        name: keelson.k3s.k3s_common
        tasks_from: operation.yml
      when: lookup('keelson.k3s._run', 'expect_survey')
      vars:
        k3s_common_operation: reboot

    - name: Verify that the cluster serves
      ansible.builtin.include_role:
        name: keelson.k3s.k3s_common
        tasks_from: verify.yml
      when: k3s_common_result.verify | default(false)
      run_once: "{{ not k3s_common_result.verify | default(false) }}"
