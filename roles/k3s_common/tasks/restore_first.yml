---
- name: Plan, and fetch the release
  keelson.k3s.workflow._plan:
    planner: restore
  run_once: true
  register: k3s_common_plan

- name: Look for the folders of the backup's volumes
  keelson.k3s.workflow._stage:
    stage: restore.find_volumes

- name: Check the volumes, and etcd's quota
  keelson.k3s.workflow._stage:
    stage: restore.review
  delegate_to: "{{ k3s_common_located.volumes_host }}"
  run_once: true
  register: k3s_common_volumes

- name: Fetch the volumes
  ansible.builtin.include_tasks: volumes/fetch.yml
  vars:
    k3s_common_takers: "{{ k3s_common_volumes.hosts }}"
  when: k3s_common_volumes.hosts | length > 0
  run_once: "{{ not k3s_common_volumes.hosts | default([]) }}"

- name: Replace the data
  when: k3s_common_restore.stage == 'new' and not ansible_check_mode
  any_errors_fatal: true
  block:
    - name: Send the release to the first server
      keelson.k3s.workflow._rollout:
        do: send
      when: inventory_hostname == k3s_common_plan.first

    - name: Send the backup
      keelson.k3s.workflow._stage:
        stage: restore.send
      when: inventory_hostname == k3s_common_plan.first

    - name: Note on the node that your tasks after it are owed
      keelson.k3s.workflow._stage:
        stage: restore.owe_hook

    - name: Run your tasks before the nodes
      ansible.builtin.include_tasks: parts/before_all.yml
      when: k3s_common_plan.before_node | length > 0

    - name: Stop k3s
      keelson.k3s.workflow._stage:
        stage: restore.stop

    - name: Move the old data aside
      keelson.k3s.workflow._stage:
        stage: restore.clear

    - name: Put the volumes in their places
      keelson.k3s.workflow._stage:
        stage: restore.place_volumes
        options:
          stopped: true
      when: inventory_hostname in k3s_common_volumes.hosts

    - name: Put the backup in its place
      keelson.k3s.workflow._stage:
        stage: restore.put_in_place
      when: inventory_hostname == k3s_common_plan.first

- name: Start the cluster
  when: not ansible_check_mode
  block:
    - name: Prepare and start the first server
      ansible.builtin.import_tasks: engine/roll.yml

    - name: Match the backup's Nodes to the hosts
      keelson.k3s.workflow._stage:
        stage: restore.admit
      delegate_to: "{{ k3s_common_plan.api_server }}"
      run_once: true

    - name: Note that the cluster serves again
      keelson.k3s.workflow._stage:
        stage: restore.mark
      delegate_to: "{{ k3s_common_plan.first }}"
      run_once: true
