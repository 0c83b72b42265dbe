---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Report
  keelson.k3s.workflow._plan:
    planner: status
  run_once: true
  register: k3s_common_plan

- name: Publish the summary
  ansible.builtin.set_stats:
    data:
      k3s_status: "{{ k3s_common_plan.status }}"
    aggregate: false
  run_once: true

- name: Fail for what k3s_status_fail_on names
  ansible.builtin.fail:
    msg: "{{ k3s_common_plan.failure }}"
  when: k3s_common_plan.failure | length > 0
  run_once: true
