---
# Not a handler: a restart that an interrupted run still owes must happen too.
- name: Start or restart k3s
  keelson.k3s.workflow._rollout:
    do: start
    wave: "{{ k3s_common_wave }}"

- name: Wait until the node is ready
  keelson.k3s.workflow._rollout:
    do: wait
    wave: "{{ k3s_common_wave }}"
