---
# Every round but the last, which follows as in any run. A plan may add a round, to finish a stop, so there are spares.
- name: Go through the rounds
  ansible.builtin.include_tasks: stepwise_turn.yml
  loop: "{{ range(k3s_common_plan.later_stops + 2) | list }}"
  loop_control:
    loop_var: k3s_common_round

- name: Stop if the route has not come to its last round
  ansible.builtin.fail:
    msg: The upgrade is not getting on, since nodes are not at rest between its rounds. Look at the status, and run again.
  when: k3s_common_plan.later_stops > 0
