---
- name: Uncordon, wait for workloads, and finish the node
  ansible.builtin.import_tasks: ../engine/steps.yml
  vars:
    k3s_common_phase: ready
    k3s_common_title: Uncordon, wait for workloads, and finish the node
