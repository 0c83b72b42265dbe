---
- name: Send the release
  keelson.k3s.workflow._rollout:
    do: send
    wave: "{{ k3s_common_wave }}"
