---
- name: Find the nodes
  ansible.builtin.import_playbook: _nodes.yml

- name: Fetch a k3s release for hosts that have no internet
  hosts: localhost
  gather_facts: false
  vars:
    # No host is contacted. The first server only lends its variables, which may be set on a group.
    _k3s_first_server: "{{ lookup('keelson.k3s._inventory', 'first_server') }}"
  tasks:
    - name: Check the spelling of the variables
      ansible.builtin.import_tasks: tasks/spelling.yml
      vars:
        _k3s_hosts: ["{{ _k3s_first_server }}"]

    - name: Fill k3s_airgap_dir
      keelson.k3s.workflow._stage:
        stage: airgap.fill
        options:
          server: "{{ _k3s_first_server }}"
      register: _k3s_airgap

    - name: Say where the release is
      ansible.builtin.debug:
        msg: >-
          k3s {{ _k3s_airgap.summary.route | join(', ') }} for
          {{ _k3s_airgap.summary.architectures | join(', ') }}: {{ _k3s_airgap.summary.folder }}

    - name: Publish the summary
      ansible.builtin.set_stats:
        data:
          k3s_airgap: "{{ _k3s_airgap.summary }}"
        aggregate: false
