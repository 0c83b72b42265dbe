---
- name: Send the release while the server starts
  keelson.k3s.workflow._rollout:
    do: overlap
    wave: "{{ k3s_common_wave }}"
