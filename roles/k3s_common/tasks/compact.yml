---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Find what there is to gain
  keelson.k3s.workflow._plan:
    planner: compact
  run_once: true
  register: k3s_common_plan

- name: Compact
  ansible.builtin.import_tasks: engine/roll.yml

- name: Report the sizes
  keelson.k3s.workflow._stage:
    stage: compact.report
  run_once: true
  register: k3s_common_result

- name: Publish the summary
  ansible.builtin.set_stats:
    data:
      k3s_compact: "{{ k3s_common_result.summary }}"
    aggregate: false
  run_once: true

- name: Report the failure, if there is one
  ansible.builtin.fail:
    msg: "{{ k3s_common_result.failure }}"
  when: k3s_common_result.failure | length > 0
  run_once: true
