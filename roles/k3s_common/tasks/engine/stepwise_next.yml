---
# The condition of a looped include is judged once for all its items, so it stands here.
- name: Upgrade to stop {{ k3s_common_stop + 1 }}
  ansible.builtin.include_tasks: engine/stepwise_stop.yml
  when: k3s_common_plan.later_stops > 0
