---
- name: Carry out the plan
  ansible.builtin.include_tasks: engine/batches.yml
  when: inventory_hostname in k3s_common_plan.busy
  run_once: "{{ not k3s_common_plan.busy | default([]) }}"
