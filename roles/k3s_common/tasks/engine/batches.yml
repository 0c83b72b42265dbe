---
# The one loop of every plan. It stands in for `serial`, which a role cannot set. The first host asks for every batch
# and the others only for their own. The throttle makes the first host's request come first, and so fixes the order.
# Ansible ignores the throttle of a task that has `run_once`, even a false one.
- name: Order the batches
  throttle: 1
  block:
    - name: Go through the batches
      ansible.builtin.include_tasks:
        file: engine/batch.yml
        apply:
          throttle: "{{ k3s_common_plan.throttle }}"
      loop: "{{ query('keelson.k3s._run', 'batches') }}"
      loop_control:
        loop_var: k3s_common_batch
        label: "{{ k3s_common_batch.title }}"
