---
- name: Read the variables of the whole cluster
  keelson.k3s.workflow._variables:
  run_once: true
  when: k3s_common_round is not defined

- name: Survey the hosts
  keelson.k3s.workflow._survey:
    purpose: "{{ k3s_common_purpose | default(k3s_common_operation) | default('site') }}"
    reads: "{{ k3s_common_reads | default(false) }}"
  # Always true. Ansible evaluates it before the arguments and the connection, so the plan learns who failed at those.
  when: lookup('keelson.k3s._run', 'expect_survey')

- name: Survey the servers outside this run
  keelson.k3s.workflow._survey:
    outsider: server
    purpose: "{{ k3s_common_purpose | default(k3s_common_operation) | default('site') }}"
  delegate_to: "{{ k3s_common_outsider }}"
  run_once: true
  loop: "{{ query('keelson.k3s._run', 'outsiders', 'server') }}"
  loop_control:
    loop_var: k3s_common_outsider

- name: Survey the agents outside this run, for traces of an earlier cluster
  keelson.k3s.workflow._survey:
    outsider: agent
  delegate_to: "{{ k3s_common_outsider }}"
  run_once: true
  loop: "{{ query('keelson.k3s._run', 'outsiders', 'agent') }}"
  loop_control:
    loop_var: k3s_common_outsider
