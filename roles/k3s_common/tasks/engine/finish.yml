---
- name: Sum up
  keelson.k3s.workflow._finish:
  run_once: true
  register: k3s_common_result

- name: Publish the summary
  ansible.builtin.set_stats:
    data: "{{ k3s_common_result.stats }}"
    aggregate: false
  run_once: true
  when: k3s_common_result.stats | length > 0

# A failure of the whole cluster is shown once, and fails all its hosts.
- name: Report failures, if there are any
  ansible.builtin.fail:
    msg: "{{ k3s_common_result.failure or k3s_common_result.failures[inventory_hostname] }}"
  when: k3s_common_result.failure | length > 0 or inventory_hostname in k3s_common_result.failures
  run_once: "{{ not k3s_common_result.failures | default([]) }}"
