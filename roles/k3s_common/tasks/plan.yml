---
- name: Plan
  keelson.k3s._plan:
    selected: "{{ ansible_play_batch }}"
    options: "{{ k3s_common_options }}"
  run_once: true
  register: k3s_common_plan
