---
- name: Read the variables of the whole cluster
  keelson.k3s.workflow._variables:
  run_once: true
  when: k3s_common_round is not defined

- name: Survey the hosts
  keelson.k3s.workflow._survey:
  # Always true. Ansible evaluates it before the arguments and the connection, so the plan learns who failed at those.
  when: lookup('keelson.k3s._run', 'expect_survey')

- name: Survey the hosts outside this run
  ansible.builtin.include_tasks: engine/outsiders.yml
  run_once: true
  when: lookup('keelson.k3s._run', 'has_outsiders')
