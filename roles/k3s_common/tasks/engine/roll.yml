---
- name: Roll out to the servers
  ansible.builtin.include_tasks: batches.yml
  when: inventory_hostname in k3s_common_plan.server
  run_once: "{{ not k3s_common_plan.server | default([]) }}"

- name: Prepare the agents while a new cluster's server starts
  ansible.builtin.include_tasks: overlap.yml
  when: inventory_hostname in k3s_common_plan.overlapping
  run_once: "{{ not k3s_common_plan.overlapping | default([]) }}"

- name: Roll out to the agents
  ansible.builtin.include_tasks: batches.yml
  when: inventory_hostname in k3s_common_plan.agent
  run_once: "{{ not k3s_common_plan.agent | default([]) }}"
