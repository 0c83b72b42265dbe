---
- name: Begin the round, unless the rollout has stopped
  keelson.k3s.workflow._round:
    begin: "{{ k3s_common_round.number }}"
  run_once: true
  register: k3s_common_begun

# A task with run_once that fails takes every host of the play with it. So within a round, none may.
- name: Work on the round's clusters
  block:
    - name: "{{ k3s_common_round.title }}"
      ansible.builtin.include_tasks: "{{ k3s_common_round_tasks }}"
      when: inventory_hostname in k3s_common_begun.hosts
      # ansible-core 2.16 looks for the files within this one by its name, and knows no registered variable there.
      loop: ["{{ k3s_common_begun.tasks }}"]
      loop_control:
        loop_var: k3s_common_round_tasks

    - name: Verify, and set up the add-ons
      ansible.builtin.include_tasks: fleet/follow.yml
      when: k3s_common_begun.follows and query('keelson.k3s._run', 'follows') | length > 0
      run_once: "{{ not k3s_common_begun.follows }}"
  rescue:
    - name: Note the cluster's failure
      keelson.k3s.workflow._round:
        trouble: "{{ ansible_failed_result.msg | default('A task failed, as shown above.') }}"
