---
- name: Run each role's play
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the step
      ansible.builtin.import_tasks: tasks/step.yml
      vars:
        step: converge
