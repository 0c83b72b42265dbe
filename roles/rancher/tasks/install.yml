---
# Before Rancher starts, or it would drop the encryption settings that are still to be migrated.
- name: Migrate the clusters and make the namespaces
  keelson.k3s.rancher_service:
    service: false
  vars:
    k3s_common_as_admin: true
  delegate_to: "{{ k3s_common_access.server }}"
  run_once: "{{ k3s_common_round is not defined }}"

- name: Install Rancher and wait until it answers
  keelson.k3s.workflow._rancher:
    step: apply
  delegate_to: "{{ k3s_common_access.server }}"
  run_once: "{{ k3s_common_round is not defined }}"
  register: rancher_result

- name: Set the features
  keelson.k3s.rancher_service:
    service: false
    features: "{{ __rancher_plan.features }}"
  vars:
    k3s_common_as_admin: true
  delegate_to: "{{ k3s_common_access.server }}"
  run_once: "{{ k3s_common_round is not defined }}"
  register: __rancher_features

- name: Wait until Rancher answers again
  keelson.k3s.workflow._rancher:
    step: await_restart
  delegate_to: "{{ k3s_common_access.server }}"
  run_once: "{{ k3s_common_round is not defined }}"
  when: not ansible_check_mode and __rancher_features.actions | select('search', 'Feature') | list | length > 0
