---
# What must come before the plan that is rolled out last. Each part ends by planning anew.
- name: Rebuild etcd, since so many members have new addresses that none can rejoin the others
  ansible.builtin.include_tasks: recover.yml
  when: k3s_common_plan.recovers
  vars:
    k3s_common_operation: restore
  register: k3s_common_rebuilt

- name: Plan the rest
  ansible.builtin.include_tasks: engine/plan.yml
  when: k3s_common_rebuilt is not skipped and not ansible_check_mode

- name: Upgrade through the stops on the way
  ansible.builtin.include_tasks: engine/stepwise.yml
  when: k3s_common_plan.later_stops > 0
