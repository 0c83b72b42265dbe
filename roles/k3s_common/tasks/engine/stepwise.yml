---
# Every stop but the last, which follows as in any run. A plan may repeat a stop to finish it, so there are spares.
- name: Go through the stops
  ansible.builtin.include_tasks: engine/stepwise_next.yml
  loop: "{{ range(k3s_common_plan.later_stops + 2) | list }}"
  loop_control:
    loop_var: k3s_common_stop

- name: Fail if the route has not come to its last stop
  ansible.builtin.fail:
    msg: "The upgrade stopped: nodes still had work after each stop. Look at the status, and run again."
  when: inventory_hostname in k3s_common_plan.stepping | default([])
