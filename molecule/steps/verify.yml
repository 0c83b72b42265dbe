---
- name: Check that every node is Ready, and that none was restarted without a change
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the step
      ansible.builtin.import_tasks: tasks/step.yml
      vars:
        step: verify
