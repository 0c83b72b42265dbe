---
- name: Roll out
  ansible.builtin.import_tasks: roll.yml

- name: Finish
  ansible.builtin.import_tasks: finish.yml

- name: Fail unless every node has reached this stop
  ansible.builtin.fail:
    msg: The upgrade ends here, since {{ k3s_common_behind }} did not finish this stop. Mend that, and run again.
  vars:
    k3s_common_behind: "{{ lookup('keelson.k3s._run', 'unfinished', k3s_common_plan.selected) }}"
  when: k3s_common_behind | length > 0
  run_once: true

- name: Plan the next stop
  ansible.builtin.import_tasks: plan.yml
