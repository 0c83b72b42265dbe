---
- name: Wait until the cluster can spare it
  keelson.k3s.workflow._rollout:
    do: hold
    wave: "{{ k3s_common_wave }}"
  register: k3s_common_held

- name: Reboot
  ansible.builtin.reboot:
    reboot_timeout: "{{ [k3s_common_plan.timeout, 600] | max }}"
  when: k3s_common_held.reboot
  ignore_unreachable: true
  register: k3s_common_rebooted

- name: Wait until the node is ready
  keelson.k3s.workflow._rollout:
    do: wait
    wave: "{{ k3s_common_wave }}"
    trouble: "{{ k3s_common_rebooted.msg if k3s_common_rebooted is unreachable else '' }}"
