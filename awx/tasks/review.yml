---
# The name is not that of the template, or the jobs would be taken for slices.
- name: Add the workflow of check, approval and run
  awx.awx.workflow_job_template:
    name: "{{ awx_name }}: review"
    description: Check site, wait for an approval, and run that plan and no other.
    organization: "{{ awx_organization }}"
    allow_simultaneous: false
    ask_limit_on_launch: true
    survey_enabled: true
    survey_spec:
      name: review
      description: ""
      spec: "{{ (awx_job_templates | selectattr('name', '==', 'site') | first).survey }}"
    # A workflow's variables reach its jobs even if their template prompts for none.
    extra_vars:
      k3s_plan_expect: artifact
  register: awx_review

# Last to first, since a node's successor must exist.
- name: Define its nodes
  awx.awx.workflow_job_template_node:
    workflow_job_template: "{{ awx_name }}: review"
    organization: "{{ awx_organization }}"
    lookup_organization: "{{ awx_organization }}"
    identifier: "{{ item.identifier }}"
    unified_job_template: "{{ omit if 'approval' in item else awx_name ~ ': site' }}"
    approval_node: "{{ item.approval | default(omit) }}"
    job_type: "{{ item.job_type | default(omit) }}"
    diff_mode: "{{ omit if 'approval' in item else true }}"
    success_nodes: "{{ item.next }}"
    failure_nodes: []
    always_nodes: []
  loop:
    - {identifier: run, job_type: run, next: []}
    - identifier: approve
      approval:
        name: Approve the plan
        description: The job before this one shows the plan and its diffs. The next job refuses any other plan.
        timeout: "{{ awx_workflow.approval_timeout }}"
      next: [run]
    - {identifier: check, job_type: check, next: [approve]}
  loop_control:
    label: "{{ item.identifier }}"
  when: awx_review.id is defined  # a check has not made the workflow
