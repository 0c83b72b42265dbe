---
- name: Sum up, and write the kubeconfig
  keelson.k3s.workflow._finish:
  run_once: true
  register: k3s_common_result

- name: Publish the summary
  ansible.builtin.set_stats:
    data: "{{ {k3s_common_stats | default('k3s_site'): k3s_common_result.summary} }}"
    aggregate: false
  run_once: true

- name: Report failures, if there are any
  ansible.builtin.fail:
    msg: "{{ k3s_common_result.failures[inventory_hostname] }}"
  when: inventory_hostname in k3s_common_result.failures
  run_once: "{{ not k3s_common_result.failures | default([]) }}"
