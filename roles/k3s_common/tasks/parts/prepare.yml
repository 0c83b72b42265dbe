---
- name: Prepare the host
  ansible.builtin.import_tasks: ../engine/steps.yml
  vars:
    k3s_common_phase: before
    k3s_common_title: Prepare the host
