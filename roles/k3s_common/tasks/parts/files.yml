---
- name: Write the files that k3s reads at its start
  ansible.builtin.import_tasks: ../engine/steps.yml
  vars:
    k3s_common_phase: rollout
    k3s_common_title: Write the files that k3s reads at its start
