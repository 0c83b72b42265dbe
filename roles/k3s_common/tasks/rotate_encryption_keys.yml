---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Check that the servers can be restarted
  keelson.k3s.workflow._plan:
    planner: rotation
  run_once: true
  register: k3s_common_rotation

- name: Read the keys
  keelson.k3s.workflow._stage:
    stage: rotation.read_keys
  any_errors_fatal: true

- name: Begin the rotation
  keelson.k3s.workflow._stage:
    stage: rotation.begin_keys
  delegate_to: "{{ k3s_common_rotation.actor }}"
  run_once: true

# There are three stages at most; fewer are left after an interrupted run.
- name: Go through the stages
  ansible.builtin.include_tasks: rotate_keys_round.yml
  loop: [1, 2, 3]
  loop_control:
    loop_var: k3s_common_key_round
  when: not ansible_check_mode

- name: Publish the rotation's summary
  ansible.builtin.set_stats:
    data:
      k3s_rotate_encryption_keys:
        rotated: "{{ k3s_common_settled.done | default(false) }}"
        active_key: "{{ k3s_common_settled.active_key | default('') }}"
    aggregate: false
  run_once: true
