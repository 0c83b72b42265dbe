---
# A restore and a rotation end with this too.
- name: Survey and plan
  ansible.builtin.import_tasks: engine/plan.yml

# Even a skipped task costs time on every host. So here and elsewhere, it is skipped once if no host has work.
- name: Rebuild etcd, or upgrade through the stops on the way
  ansible.builtin.include_tasks: engine/ahead.yml
  vars:
    k3s_common_plans_again: true
  when: k3s_common_plan.recovers or k3s_common_plan.later_stops > 0
  run_once: "{{ not (k3s_common_plan.recovers | default(false) or k3s_common_plan.later_stops | default(0)) }}"

- name: Roll out
  ansible.builtin.import_tasks: engine/roll.yml

- name: Finish
  ansible.builtin.import_tasks: engine/finish.yml
