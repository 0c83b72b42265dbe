---
# Those are engine/batches.yml, or for a fleet its rounds, each of which comes here again.
- name: Carry out the plan
  ansible.builtin.include_tasks: "{{ k3s_common_plan.tasks }}"
  when: inventory_hostname in k3s_common_plan.busy
  run_once: "{{ not k3s_common_plan.busy | default([]) }}"
