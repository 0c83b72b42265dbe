---
- name: Reboot for the kernel's settings
  ansible.builtin.reboot:
    reboot_timeout: "{{ [k3s_common_plan.timeout, 600] | max }}"
  ignore_unreachable: true

- name: Check the kernel's settings
  ansible.builtin.import_tasks: ../engine/steps.yml
  vars:
    k3s_common_phase: rebooted
    k3s_common_title: Check the kernel's settings
