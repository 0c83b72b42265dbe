---
node_certs_servers: "{{ k3s_servers | default(groups['server'] | default([])) }}"
node_certs_options:
  renew: "{{ node_certs_renew }}"
  fail_below: "{{ node_certs_fail_below }}"
  textfile: "{{ node_certs_textfile }}"
  servers: "{{ node_certs_servers }}"
  agent_batch: "{{ k3s_agent_batch | default('25%') }}"
  timeout: "{{ k3s_timeout | default(300) }}"
  api_endpoint: "{{ k3s_api_endpoint | default('') }}"
  kubeconfig: "{{ k3s_kubeconfig | default('k3s.kubeconfig') }}"
  kubeconfig_merge_into: "{{ k3s_kubeconfig_merge_into | default('') }}"
  cluster_name: "{{ k3s_cluster_name | default('k3s') }}"
  # AWX runs the slices of a job as a workflow that bears the job template's name.
  sliced: >-
    {{ awx_job_slice_count | default(1) | int > 1
    or (awx_workflow_job_name is defined and awx_workflow_job_name == awx_job_template_name | default('')) }}
