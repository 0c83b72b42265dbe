---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Plan
  keelson.k3s.workflow._plan:
    planner: diagnose
  run_once: true

- name: Collect from the nodes that answer
  block:
    - name: Collect logs and state
      ansible.builtin.import_tasks: engine/steps.yml
      vars:
        k3s_common_phase: after
        k3s_common_title: Collect logs and state
  rescue:
    - name: Note the failure
      ansible.builtin.import_tasks: engine/note_failure.yml

- name: Write the archive
  keelson.k3s.workflow._stage:
    stage: diagnose.write
  run_once: true
  register: k3s_common_archive

- name: Publish the summary
  ansible.builtin.set_stats:
    data:
      k3s_diagnose: "{{ k3s_common_archive.summary }}"
    aggregate: false
  run_once: true
