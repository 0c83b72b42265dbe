---
- name: Prepare the hosts
  block:
    - name: Prepare the host
      ansible.builtin.import_tasks: steps.yml
      vars:
        k3s_common_phase: before
        k3s_common_title: Prepare the host

    - name: Reboot, if the kernel's settings need it
      ansible.builtin.include_tasks: prepare_reboot.yml
      when: inventory_hostname in k3s_common_plan.reboots
      run_once: "{{ not k3s_common_plan.reboots | default([]) }}"

    - name: Send the release
      keelson.k3s.workflow._rollout:
        do: send
      when: inventory_hostname in k3s_common_plan.receivers
  rescue:
    - name: Note the failure
      ansible.builtin.import_tasks: note_failure.yml
