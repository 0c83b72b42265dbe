---
- name: Drain
  ansible.builtin.import_tasks: ../engine/steps.yml
  vars:
    k3s_common_phase: drain
    k3s_common_title: Drain
