---
- name: Stage the release
  when: inventory_hostname in k3s_common_plan.receivers
  block:
    - name: Send the release
      keelson.k3s._release:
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
