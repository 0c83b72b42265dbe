---
- name: Register the cluster with Rancher
  keelson.k3s.workflow._rancher:
    step: apply
  delegate_to: "{{ k3s_common_access.server }}"
  run_once: "{{ k3s_common_round is not defined }}"
  register: rancher_result
