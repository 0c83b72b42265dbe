---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Plan
  keelson.k3s.workflow._plan:
    planner: remove_node
  run_once: true
  register: k3s_common_plan

- name: Check that the volumes can move
  ansible.builtin.import_tasks: volumes/move.yml
  vars:
    k3s_common_turns: "{{ k3s_common_plan.checks }}"
    k3s_common_title: Check that the volumes can move

- name: Run your tasks for the nodes that leave
  ansible.builtin.include_tasks: remove_hooks.yml
  when: k3s_common_plan.hooked | length > 0
  run_once: "{{ not k3s_common_plan.hooked | default([]) }}"

- name: Move the volumes
  ansible.builtin.import_tasks: volumes/move.yml
  vars:
    k3s_common_turns: "{{ k3s_common_plan.moves }}"
    k3s_common_title: Move the volumes

- name: Drain, stop, remove and uninstall
  ansible.builtin.import_tasks: engine/steps.yml
  run_once: true
  vars:
    k3s_common_phase: after
    k3s_common_title: Drain, stop, remove and uninstall

- name: Say what is left to do
  ansible.builtin.debug:
    msg: Take {{ k3s_common_plan.removed | join(', ') }} out of the inventory, or site.yml will add it again.
  run_once: true

- name: Publish the summary
  ansible.builtin.set_stats:
    data:
      k3s_remove_node: "{{ {'removed': k3s_common_plan.removed, 'steps': k3s_common_plan.steps} }}"
    aggregate: false
  run_once: true
