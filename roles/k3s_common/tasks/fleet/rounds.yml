---
# The throttle fixes the order, as in engine/batches.yml.
- name: Order the rounds
  throttle: 1
  block:
    - name: Go through the rounds
      ansible.builtin.include_tasks:
        file: fleet/round.yml
        apply:
          throttle: "{{ k3s_common_plan.throttle }}"
      loop: "{{ query('keelson.k3s._run', 'rounds') }}"
      loop_control:
        loop_var: k3s_common_round
        label: "{{ k3s_common_round.title }}"
