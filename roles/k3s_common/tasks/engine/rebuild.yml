---
# So many of etcd's members have new addresses that none can rejoin the others.
- name: Rebuild etcd from the member with the newest data
  ansible.builtin.include_tasks: recover.yml
  vars:
    k3s_common_operation: restore

- name: Plan the rest
  when: not ansible_check_mode
  block:
    - name: Survey and plan
      ansible.builtin.import_tasks: plan.yml

    - name: Upgrade through the stops on the way
      ansible.builtin.include_tasks: engine/stepwise.yml
      when: k3s_common_plan.later_stops > 0
