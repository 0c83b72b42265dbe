---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Plan the verification
  keelson.k3s.workflow._plan:
    planner: verify
  run_once: true

# Pods are a change, however short their life.
- name: Verify, unless this is a dry run
  when: not ansible_check_mode
  run_once: true
  block:
    - name: Try the cluster from a pod on each node
      ansible.builtin.import_tasks: engine/steps.yml
      vars:
        k3s_common_phase: after
        k3s_common_title: Try the cluster from a pod on each node

    - name: Report what the pods saw
      keelson.k3s.workflow._stage:
        stage: verify.report
      register: k3s_common_verdict

    - name: Publish the summary
      ansible.builtin.set_stats:
        data:
          k3s_verify_result: "{{ k3s_common_verdict.summary }}"
        aggregate: false

    - name: Report faults, if there are any
      ansible.builtin.fail:
        msg: "{{ k3s_common_verdict.failure }}"
      when: k3s_common_verdict.failure | length > 0
