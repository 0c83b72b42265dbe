---
- name: Read the variables of the whole cluster
  keelson.k3s.workflow._variables:
    names: [node_certs_renew, node_certs_renew_before]
  run_once: true
  register: node_certs_wanted

- name: Renew the certificates that are due
  ansible.builtin.include_role:
    name: keelson.k3s.k3s_common
    tasks_from: renew.yml
  vars:
    k3s_common_operation: certs
  when: node_certs_wanted.node_certs_renew.values() is any

# A host's trouble does not fail it yet: the report names it with the rest.
- name: Check the certificates
  keelson.k3s.node_cert_check:
    installed: true
    renew_before: "{{ node_certs_wanted.node_certs_renew_before[inventory_hostname] }}"
  ignore_unreachable: true
  failed_when: false
  register: node_certs_check

- name: Report
  keelson.k3s.workflow._stage:
    stage: certs.report
    options:
      checks: "{{ ansible_play_batch | map('extract', hostvars, 'node_certs_check') | map('default', {}) | list }}"
  run_once: true
  register: node_certs_result

- name: Publish the report
  ansible.builtin.set_stats:
    data:
      k3s_certs: "{{ node_certs_result.report }}"
    aggregate: false
  run_once: true

- name: Fail the hosts that could not be read or renewed, or are below the threshold
  ansible.builtin.fail:
    msg: "{{ node_certs_result.failures[inventory_hostname] }}"
  when: inventory_hostname in node_certs_result.failures
