---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Check that the uninstall is confirmed and safe
  keelson.k3s.workflow._plan:
    planner: reset
  run_once: true
  register: k3s_common_plan

- name: Run your tasks before the nodes
  ansible.builtin.include_tasks: parts/before_all.yml
  when: k3s_common_plan.before_node | length > 0 and not ansible_check_mode

- name: Uninstall k3s
  keelson.k3s.workflow._stage:
    stage: reset.uninstall

- name: Publish the summary
  ansible.builtin.set_stats:
    data:
      k3s_reset: "{{ ansible_play_hosts | select('in', k3s_common_plan.selected) | list }}"
    aggregate: false
  run_once: true
