---
- name: Wait until the server answers, and send the release to the agents
  keelson.k3s.workflow._rollout:
    do: overlap
    wave: "{{ k3s_common_wave }}"
