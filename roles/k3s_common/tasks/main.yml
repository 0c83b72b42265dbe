---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Plan
  keelson.k3s._plan:
    selected: "{{ ansible_play_batch }}"
    options:
      servers: "{{ k3s_servers }}"
      agents: "{{ k3s_agents }}"
      agent_batch: "{{ k3s_agent_batch }}"
      timeout: "{{ k3s_timeout }}"
      release_url: "{{ k3s_release_url }}"
      channel_url: "{{ k3s_channel_url }}"
      airgap_dir: "{{ k3s_airgap_dir }}"
      cache_dir: "{{ k3s_cache_dir }}"
      download_on_nodes: "{{ k3s_download_on_nodes }}"
      kubeconfig: "{{ '' if k3s_common_role | default('') == 'agent' else k3s_kubeconfig }}"
      kubeconfig_merge_into: "{{ k3s_kubeconfig_merge_into }}"
      cluster_name: "{{ k3s_cluster_name }}"
      # AWX runs the slices of a job as a workflow that bears the job template's name.
      sliced: >-
        {{ awx_job_slice_count | default(1) | int > 1
        or (awx_workflow_job_name is defined and awx_workflow_job_name == awx_job_template_name | default('')) }}
  run_once: true
  register: k3s_common_plan

- name: Apply
  ansible.builtin.include_tasks: apply.yml
  when: inventory_hostname in k3s_common_plan.busy

- name: Write the kubeconfig and sum up
  keelson.k3s._finish:
  run_once: true
  register: k3s_common_result

- name: Fail the hosts that did not become ready
  ansible.builtin.fail:
    msg: "{{ k3s_common_result.failures[inventory_hostname] }}"
  when: inventory_hostname in k3s_common_result.failures
