---
# Nodes are changed in place, since deleting an approval's node also ends the rollouts that wait for it.
# The name is not that of the template, or the jobs would be taken for slices.
- name: Add the workflow
  awx.awx.workflow_job_template:
    name: "{{ awx_name }}: rollout"
    description: Run site on the whole fleet, stage by stage. awx/configure.yml overwrites its nodes.
    organization: "{{ awx_organization }}"
    allow_simultaneous: false
    ask_limit_on_launch: false  # it would replace the limit of every job
    limit: ""
    survey_enabled: true
    survey_spec: {name: rollout, description: "", spec: "{{ awx_workflow_survey }}"}
  register: awx_rollout

- name: Bring the nodes up to date
  when: awx_rollout.id is defined  # a check has not made the workflow
  block:
    # Last to first: a node's successors must exist, and AWX refuses a cycle while two stages change places.
    - name: Define the nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ awx_name }}: rollout"
        organization: "{{ awx_organization }}"
        lookup_organization: "{{ awx_organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ omit if 'approval' in item else awx_name ~ ': site' }}"
        approval_node: "{{ item.approval | default(omit) }}"
        limit: "{{ item.limit | default(omit) }}"
        instance_groups: "{{ item.instance_groups | default(omit) }}"
        extra_data: "{{ item.variables | default(omit) }}"
        all_parents_must_converge: true
        success_nodes: "{{ omit if ansible_check_mode and item.next | difference(awx_nodes) else item.next }}"
        failure_nodes: []
        always_nodes: []
      vars: &listing
        awx_nodes: >-
          {{ query('awx.awx.controller_api', 'workflow_job_template_nodes', return_all=true,
                   query_params=dict(workflow_job_template=awx_rollout.id)) | map(attribute='identifier') | list }}
      loop: "{{ awx_workflow.nodes | reverse | list }}"
      loop_control:
        label: "{{ item.identifier }}"

    - name: Remove all other nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ awx_name }}: rollout"
        organization: "{{ awx_organization }}"
        identifier: "{{ item }}"
        state: absent
      vars: *listing
      loop: "{{ awx_nodes | difference(awx_workflow.nodes | map(attribute='identifier') | list) }}"

    # Each job holds this against the inventory. It comes last, so that the new jobs of a half-made workflow refuse.
    - name: Record which job has which hosts
      awx.awx.workflow_job_template:
        name: "{{ awx_name }}: rollout"
        organization: "{{ awx_organization }}"
        extra_vars:
          awx_shards: "{{ awx_workflow.shards }}"
