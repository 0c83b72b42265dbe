---
- name: Prepare the hosts
  block:
    - name: Prepare
      ansible.builtin.import_tasks: chores.yml
      vars:
        k3s_common_phase: before

    - name: Reboot for the kernel's settings
      ansible.builtin.reboot:
        reboot_timeout: "{{ k3s_common_plan.timeout }}"
      when: inventory_hostname in k3s_common_plan.reboots | default([])

    - name: Check what the reboot changed
      ansible.builtin.import_tasks: chores.yml
      vars:
        k3s_common_phase: rebooted

    - name: Send the release
      keelson.k3s._release:
      when: inventory_hostname in k3s_common_plan.receivers
  rescue:
    - name: Note the failure
      keelson.k3s._failure:
        message: "{{ ansible_failed_result.msg }}"

# Every busy host passes through every wave, which is what keeps the waves in order without `serial`.
- name: Go through the waves
  ansible.builtin.include_tasks: wave.yml
  loop: "{{ k3s_common_plan.waves }}"
  loop_control:
    loop_var: k3s_common_wave_hosts
    index_var: k3s_common_wave

- name: Complete the work
  block:
    - name: Complete
      ansible.builtin.import_tasks: chores.yml
      vars:
        k3s_common_phase: after
  rescue:
    - name: Note the failure
      keelson.k3s._failure:
        message: "{{ ansible_failed_result.msg }}"
