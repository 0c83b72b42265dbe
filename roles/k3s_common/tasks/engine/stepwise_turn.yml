---
- name: Take round {{ k3s_common_round + 1 }}
  ansible.builtin.include_tasks: stepwise_round.yml
  when: k3s_common_plan.later_stops > 0
