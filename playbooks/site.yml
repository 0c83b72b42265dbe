---
- name: Bring the k3s cluster to what the inventory says
  hosts: server:agent
  become: true
  gather_facts: false
  roles:
    - role: keelson.k3s.k3s_common
      tags: [k3s]
  # After a server failed, the cluster may be half way through a roll, and no add-on is installed or upgraded on it.
  tasks:
    - name: Set up Rancher
      ansible.builtin.include_role:
        name: keelson.k3s.rancher
        apply:
          tags: [rancher]
      run_once: true
      when: rancher_enabled | default(false) | bool and not k3s_common_result.server_failed | default(false)
      tags: [rancher]

    - name: Set up Azure pod identity
      ansible.builtin.include_role:
        name: keelson.k3s.mic_identity
        apply:
          tags: [identity]
      run_once: true
      when: mic_identity_enabled | default(false) | bool and not k3s_common_result.server_failed | default(false)
      tags: [identity]

    - name: Set up Azure Workload Identity
      ansible.builtin.include_role:
        name: keelson.k3s.workload_identity
        apply:
          tags: [identity]
      run_once: true
      when: workload_identity_enabled | default(false) | bool and not k3s_common_result.server_failed | default(false)
      tags: [identity]
