---
- name: "{{ k3s_common_title }}"
  keelson.k3s.workflow._rollout:
    do: step
    index: "{{ k3s_common_step['index'] }}"
    wave: "{{ k3s_common_wave | default(omit) }}"
  delegate_to: "{{ k3s_common_step['on'] }}"
  loop: "{{ query('keelson.k3s._run', 'steps', k3s_common_phase) }}"
  loop_control:
    loop_var: k3s_common_step
    label: "{{ k3s_common_step.what }}"
