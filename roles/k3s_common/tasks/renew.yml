---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Plan the renewal
  keelson.k3s.workflow._plan:
    planner: certs
  run_once: true
  register: k3s_common_plan

- name: Renew
  ansible.builtin.import_tasks: engine/roll.yml

- name: Sum up the round
  keelson.k3s.workflow._finish:
  run_once: true
  when: k3s_common_round is defined
