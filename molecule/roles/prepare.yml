---
- name: Write the inventory, and start a stand-in for Rancher
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the step
      ansible.builtin.import_tasks: tasks/step.yml
      vars:
        step: prepare
