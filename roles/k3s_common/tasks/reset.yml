---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Check that the uninstall is confirmed and safe
  keelson.k3s._reset_plan:
    selected: "{{ ansible_play_batch }}"
    servers: "{{ k3s_servers }}"
    sliced: "{{ lookup('keelson.k3s._run', 'sliced') }}"
    confirm: "{{ k3s_reset_confirm | default(false) }}"
  run_once: true

- name: Uninstall k3s
  keelson.k3s._uninstall:

- name: Publish the summary
  ansible.builtin.set_stats:
    data:
      k3s_reset: "{{ ansible_play_hosts }}"
    aggregate: false
  run_once: true
