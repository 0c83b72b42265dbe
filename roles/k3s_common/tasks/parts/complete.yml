---
- name: Do the steps that follow the roll
  ansible.builtin.import_tasks: ../engine/steps.yml
  vars:
    k3s_common_phase: after
    k3s_common_title: Do the steps that follow the roll
