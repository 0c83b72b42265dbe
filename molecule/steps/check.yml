---
- name: Run site.yml with --check --diff, which must leave the hosts bare
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the step
      ansible.builtin.import_tasks: tasks/step.yml
      vars:
        step: check
