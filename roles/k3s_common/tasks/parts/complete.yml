---
- name: Finish labels, manifests, firewall and virtual IP
  ansible.builtin.import_tasks: ../engine/steps.yml
  vars:
    k3s_common_phase: after
    k3s_common_title: Finish labels, manifests, firewall and virtual IP
