---
- name: Take the turn of {{ k3s_common_wave_hosts }}
  ansible.builtin.include_tasks: turn.yml
  when: lookup('keelson.k3s._run', 'due', k3s_common_wave, inventory_hostname)
