---
- name: Note the failure
  keelson.k3s.workflow._rollout:
    do: note_failure
    wave: "{{ k3s_common_wave | default(omit) }}"
    trouble: "{{ ansible_failed_result.msg | default('A task failed, as shown above.') }}"
