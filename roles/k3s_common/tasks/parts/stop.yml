---
- name: Stop k3s and its containers
  keelson.k3s.workflow._rollout:
    do: stop
    wave: "{{ k3s_common_wave }}"
