---
# Finds AWX by CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN. See docs/awx.md.
- name: Set up AWX to run this repository's playbooks
  hosts: localhost
  gather_facts: false
  vars_files:
    - vars/credential_types.yml
    - vars/job_templates.yml
  vars:
    awx_organization: Default
    awx_name: k3s
    awx_certs_rrule: DTSTART:20260101T050000Z RRULE:FREQ=DAILY;INTERVAL=1
    awx_backup_rrule: DTSTART:20260101T020000Z RRULE:FREQ=DAILY;INTERVAL=1
    awx_backup_keep: all
    # The inventory's variables for all hosts reach localhost too.
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Check that the settings are given
      ansible.builtin.assert:
        that: awx_repository is defined and awx_inventory is defined and awx_image is defined
        fail_msg: >-
          Give awx_repository (this repository's git URL), awx_inventory (the name of an inventory in AWX) and
          awx_image (built from awx/execution-environment.yml). Nothing was changed.
        quiet: true

    - name: Lay out the workflow
      ansible.builtin.set_fact:
        awx_workflow: "{{ lookup('keelson.k3s._awx', 'workflow') }}"

    - name: Refuse an inventory that gives no workflow
      ansible.builtin.fail:
        msg: "{{ awx_workflow.problem }} Nothing was changed."
      when: awx_workflow.problem | length > 0

    - name: Check that AWX has the instance groups
      ansible.builtin.assert:
        that: query('awx.awx.controller_api', 'instance_groups', query_params=dict(name=item)) | length > 0
        fail_msg: awx_instance_group is {{ item }}, but AWX shows no such instance group. Nothing was changed.
        quiet: true
      loop: "{{ awx_workflow.instance_groups }}"

    - name: Register the execution environment
      awx.awx.execution_environment:
        name: "{{ awx_name }}"
        organization: "{{ awx_organization }}"
        image: "{{ awx_image }}"

    - name: Add the project
      awx.awx.project:
        name: "{{ awx_name }}"
        organization: "{{ awx_organization }}"
        scm_type: git
        scm_url: "{{ awx_repository }}"
        scm_branch: "{{ awx_branch | default(omit) }}"
        credential: "{{ awx_repository_credential | default(omit) }}"
        default_environment: "{{ awx_name }}"
        wait: true  # AWX accepts only the playbooks that it has seen

    - name: Define the credential types
      awx.awx.credential_type:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        kind: cloud
        inputs: "{{ item.inputs }}"
        injectors: "{{ item.injectors }}"
      loop: "{{ awx_credential_types }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Define the job templates
      awx.awx.job_template:
        name: "{{ awx_name }}: {{ item.name }}"
        description: "{{ item.description }}"
        organization: "{{ awx_organization }}"
        project: "{{ awx_name }}"
        inventory: "{{ awx_inventory }}"
        credentials: "{{ awx_credentials | default(omit) }}"
        playbook: "{{ item.playbook | default('playbooks/' ~ item.name ~ '.yml') }}"
        job_type: run
        job_slice_count: 1  # a slice sees only part of the cluster
        allow_simultaneous: "{{ omit if keep | bool else in_workflow | bool and awx_workflow.side_by_side }}"
        ask_instance_groups_on_launch: "{{ omit if keep | bool else in_workflow }}"
        ask_variables_on_launch: "{{ omit if keep | bool else in_workflow }}"
        ask_job_type_on_launch: true
        ask_diff_mode_on_launch: true
        ask_verbosity_on_launch: true
        ask_limit_on_launch: "{{ item.limit | default(true) }}"
        survey_enabled: "{{ item.survey is defined }}"
        survey_spec: "{{ {'name': item.name, 'description': '', 'spec': item.survey} if item.survey is defined else omit }}"
      vars:
        in_workflow: "{{ item.name == 'site' and awx_workflow.clusters > 1 }}"
        # Without the inventory a workflow stays as it is, and AWX would drop its gates if site took no variables.
        keep: "{{ item.name == 'site' and awx_workflow.clusters == 0 }}"
      loop: "{{ awx_job_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Define the review of a plan
      ansible.builtin.import_tasks: tasks/review.yml

    - name: Define the workflow
      ansible.builtin.include_tasks: tasks/workflow.yml
      when: awx_workflow.clusters > 1

    - name: Remove the workflow of what is no longer a fleet
      awx.awx.workflow_job_template:
        name: "{{ awx_name }}: rollout"
        organization: "{{ awx_organization }}"
        state: absent
      when: awx_workflow.clusters == 1

    - name: Schedule the certificate check
      awx.awx.schedule:
        name: "{{ awx_name }}: certificate check"
        description: Fails when a certificate has under 30 days left. It renews nothing.
        unified_job_template: "{{ awx_name }}: certs"
        organization: "{{ awx_organization }}"
        rrule: "{{ awx_certs_rrule }}"
        extra_data:
          node_certs_renew: "false"
          node_certs_fail_below: 30d

    - name: Schedule the backups
      awx.awx.schedule:
        name: "{{ awx_name }}: backup"
        unified_job_template: "{{ awx_name }}: backup"
        organization: "{{ awx_organization }}"
        rrule: "{{ awx_backup_rrule }}"
        extra_data:
          k3s_backup_to: "{{ awx_backup_to }}"
          k3s_backup_keep: "{{ awx_backup_keep | string }}"  # the survey's question takes text
      when: awx_backup_to | default('', true) | trim | length > 0
