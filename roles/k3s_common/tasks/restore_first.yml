---
- name: Plan, and fetch the release
  keelson.k3s._plan:
    selected: "{{ ansible_play_batch }}"
    options: "{{ k3s_common_options | combine({'from_backup': true}) }}"
  run_once: true
  register: k3s_common_plan

- name: Replace the data
  when: k3s_common_restore.stage == 'new' and not ansible_check_mode
  any_errors_fatal: true
  block:
    - name: Send the release to the first server
      keelson.k3s._release:
      when: inventory_hostname == k3s_common_plan.first

    - name: Send it the backup
      keelson.k3s._restore:
        step: send
      when: inventory_hostname == k3s_common_plan.first

    - name: Stop k3s
      keelson.k3s._restore:
        step: stop

    - name: Move the old data aside
      keelson.k3s._restore:
        step: clear

    - name: Put the backup in its place
      keelson.k3s._restore:
        step: put_in_place
      when: inventory_hostname == k3s_common_plan.first

- name: Start the cluster
  when: not ansible_check_mode
  block:
    - name: Start the first server
      ansible.builtin.include_tasks: apply.yml
      when: inventory_hostname in k3s_common_plan.starters

    - name: Match the backup's Nodes to the hosts
      keelson.k3s._restore:
        step: admit
      delegate_to: "{{ k3s_common_plan.starters[-1] }}"
      run_once: true

    - name: Note that the cluster serves again
      keelson.k3s._restore:
        step: mark
      delegate_to: "{{ k3s_common_plan.first }}"
      run_once: true
