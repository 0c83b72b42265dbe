---
- name: Make the stage's keys
  any_errors_fatal: true
  block:
    - name: Ask k3s for the next stage
      keelson.k3s.workflow._stage:
        stage: rotation.advance_keys
      delegate_to: "{{ k3s_common_rotation.actor }}"
      run_once: true

    - name: Read the keys again
      keelson.k3s.workflow._stage:
        stage: rotation.read_keys

    - name: Give every server the new keys
      keelson.k3s.workflow._stage:
        stage: rotation.spread_keys

- name: Restart the servers, one at a time
  ansible.builtin.import_tasks: site.yml
  vars:
    k3s_common_stats: k3s_rotate_encryption_keys

- name: Check that the servers agree
  keelson.k3s.workflow._stage:
    stage: rotation.settle_keys
    options:
      remaining: "{{ ansible_play_hosts }}"
  delegate_to: "{{ k3s_common_rotation.actor }}"
  run_once: true
  register: k3s_common_settled
