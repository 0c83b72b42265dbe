---
- name: Survey the servers outside this run
  keelson.k3s.workflow._survey:
    outsider: server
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
