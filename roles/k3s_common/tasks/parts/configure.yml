---
- name: Write config.yaml
  keelson.k3s.workflow._rollout:
    do: configure
    wave: "{{ k3s_common_wave }}"
