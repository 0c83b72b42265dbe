---
- name: Check the certificates
  hosts: control:workers
  become: true
  gather_facts: false
  vars:
    k3s_servers: "{{ groups['control'] }}"
    node_certs_fail_below: 30d
  roles:
    - keelson.k3s.node_certs
  tasks:
    - name: Find this host in the report
      ansible.builtin.assert:
        that:
          - own.role == ('server' if 'control' in group_names else 'agent')
          - own.days_left > 30
        quiet: true
      vars:
        own: "{{ node_certs_result.report.nodes | selectattr('node', 'eq', inventory_hostname) | first }}"
