---
# The issuer and the tenant are in the inventory, since k3s_server needs them too.
- name: Set up Workload Identity
  hosts: control
  become: true
  gather_facts: false
  vars:
    k3s_servers: "{{ groups['control'] }}"
    workload_identity_service_accounts:
      - {name: api, namespace: shop, client_id: 33333333-3333-4333-8333-333333333333}
    workload_identity_wait: false  # the lab has no images
  roles:
    - keelson.k3s.workload_identity
