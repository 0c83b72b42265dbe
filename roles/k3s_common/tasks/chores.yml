---
- name: "{{ k3s_common_title }}"
  keelson.k3s._chore:
    index: "{{ k3s_common_chore['index'] }}"
    wave: "{{ k3s_common_wave | default(omit) }}"
  delegate_to: "{{ k3s_common_chore['on'] }}"
  loop: "{{ query('keelson.k3s._run', 'chores', k3s_common_phase, inventory_hostname) }}"
  loop_control:
    loop_var: k3s_common_chore
    label: "{{ k3s_common_chore.what }}"
