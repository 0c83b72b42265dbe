---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Check that the token can be changed
  keelson.k3s.workflow._plan:
    planner: rotation
  run_once: true
  register: k3s_common_rotation

- name: Change the token in the datastore
  keelson.k3s.workflow._stage:
    stage: rotation.change_token
  delegate_to: "{{ k3s_common_rotation.actor }}"
  run_once: true
  when: k3s_common_rotation.due

- name: Bring it to every node
  when: k3s_common_rotation.due and not ansible_check_mode
  block:
    - name: Survey, plan and apply
      ansible.builtin.import_tasks: site.yml
      vars:
        k3s_common_stats: k3s_rotate_token

    - name: End the rotation
      keelson.k3s.workflow._stage:
        stage: rotation.end_token
        options:
          remaining: "{{ ansible_play_hosts }}"
      delegate_to: "{{ k3s_common_rotation.actor }}"
      run_once: true

- name: Publish the rotation's summary
  ansible.builtin.set_stats:
    data:
      k3s_rotate_token:
        rotated: "{{ k3s_common_rotation.due and not ansible_check_mode }}"
        nodes: "{{ k3s_common_result.summary | default([]) }}"
    aggregate: false
  run_once: true
