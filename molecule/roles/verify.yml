---
- name: Look for each role's work in the cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the step
      ansible.builtin.import_tasks: tasks/step.yml
      vars:
        step: verify
