---
- name: Find the nodes
  ansible.builtin.import_playbook: _nodes.yml

- name: Bring the k3s cluster to what the inventory says
  hosts: "{{ query('keelson.k3s._inventory', 'hosts') }}"
  become: true
  gather_facts: false
  tasks:
    - name: Check the inventory
      ansible.builtin.import_tasks: tasks/inventory.yml

    - name: Build the cluster
      tags: [k3s]
      block:
        - name: Survey, plan and roll out
          ansible.builtin.include_role:
            name: keelson.k3s.k3s_common
            tasks_from: site.yml
          when: lookup('keelson.k3s._run', 'expect_survey')

        - name: Verify that the cluster serves
          ansible.builtin.include_role:
            name: keelson.k3s.k3s_common
            tasks_from: verify.yml
          when: k3s_common_result.verify | default(false)
          run_once: "{{ not k3s_common_result.verify | default(false) }}"

    # After a server failed, the cluster may be half way through a roll, and no add-on is installed or upgraded on it.
    # A fleet's rounds have seen to theirs.
    # Unless the first host has an add-on switched on, it asks once for the whole cluster. Otherwise each host includes
    # the role, since a condition on this playbook's import may leave the first one out.
    - name: Set up Rancher
      ansible.builtin.include_role:
        name: keelson.k3s.rancher
        apply:
          tags: [rancher]
      run_once: "{{ k3s_common_result.no_add_ons | default(false) or not rancher_enabled | default(false) | bool }}"
      when:
        - not k3s_common_result.no_add_ons | default(false)
        - rancher_enabled | default(false) | bool or lookup('keelson.k3s._run', 'is_on', 'rancher_enabled')
      tags: [rancher]

    - name: Set up Azure pod identity
      ansible.builtin.include_role:
        name: keelson.k3s.mic_identity
        apply:
          tags: [identity]
      run_once: "{{ k3s_common_result.no_add_ons | default(false) or not mic_identity_enabled | default(false) | bool }}"
      when:
        - not k3s_common_result.no_add_ons | default(false)
        - mic_identity_enabled | default(false) | bool or lookup('keelson.k3s._run', 'is_on', 'mic_identity_enabled')
      tags: [identity]

    - name: Set up Azure Workload Identity
      ansible.builtin.include_role:
        name: keelson.k3s.workload_identity
        apply:
          tags: [identity]
      run_once: "{{ k3s_common_result.no_add_ons | default(false) or not workload_identity_enabled | default(false) | bool }}"
      when:
        - not k3s_common_result.no_add_ons | default(false)
        - workload_identity_enabled | default(false) | bool
          or lookup('keelson.k3s._run', 'is_on', 'workload_identity_enabled')
      tags: [identity]
