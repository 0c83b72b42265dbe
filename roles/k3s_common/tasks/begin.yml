---
- name: Survey and plan
  ansible.builtin.import_tasks: plan.yml

# Even a skipped task costs time on every host. So here and below, it is skipped once if no host has work.
- name: Upgrade through the stops on the way
  ansible.builtin.include_tasks: stepwise.yml
  when: k3s_common_plan.later_stops > 0
  run_once: "{{ not k3s_common_plan.later_stops | default(0) }}"

- name: Prepare the hosts
  ansible.builtin.include_tasks: prepare.yml
  when: inventory_hostname in k3s_common_plan.to_prepare
  run_once: "{{ not k3s_common_plan.to_prepare | default([]) }}"
