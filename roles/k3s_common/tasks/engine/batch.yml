---
- name: Roll out to {{ lookup('keelson.k3s._run', 'hosts', k3s_common_wave) }}
  ansible.builtin.include_tasks: "{{ k3s_common_rollout_tasks | default('rollout.yml') }}"
  when: lookup('keelson.k3s._run', 'due', k3s_common_wave)
