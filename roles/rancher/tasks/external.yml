---
- name: Find Rancher's address
  keelson.k3s.workflow._rancher:
    step: address
  delegate_to: "{{ __rancher_plan.host }}"
  become: false
  run_once: "{{ k3s_common_round is not defined }}"
  register: __rancher_host

- name: Lead the cluster to Rancher
  keelson.k3s.rancher_service:
    address: "{{ __rancher_host.address }}"
    https_listen_port: "{{ __rancher_plan.port }}"
    rancher_version: "{{ __rancher_plan.version }}"
    features: "{{ __rancher_plan.features }}"
  vars:
    k3s_common_as_admin: true
  delegate_to: "{{ k3s_common_access.server }}"
  run_once: "{{ k3s_common_round is not defined }}"
  register: __rancher_service

- name: Stop if the Service is someone else's
  ansible.builtin.fail:
    msg: >-
      The Service cattle-system/{{ __rancher_service.left_alone[0] }} leads to a Rancher inside the cluster, and was
      left as it is. Uninstall that one, or drop rancher_external_host.
  run_once: "{{ k3s_common_round is not defined }}"
  when: __rancher_service.left_alone | length > 0

- name: Wait until Rancher answers
  keelson.k3s.workflow._rancher:
    step: health
  delegate_to: "{{ __rancher_plan.host }}"
  become: false
  run_once: "{{ k3s_common_round is not defined }}"

- name: Keep k3s upgrades with the inventory
  keelson.k3s.workflow._rancher:
    step: apply
  delegate_to: "{{ k3s_common_access.server }}"
  run_once: "{{ k3s_common_round is not defined }}"
  register: rancher_result
