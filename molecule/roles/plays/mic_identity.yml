---
- name: Deploy MIC, from a play that has no server in it
  hosts: workers
  become: true
  gather_facts: false
  vars:
    k3s_servers: "{{ groups['control'] }}"
    mic_identity_azure:
      tenant_id: 11111111-1111-4111-8111-111111111111
      subscription_id: 22222222-2222-4222-8222-222222222222
      resource_group: nodes
      use_managed_identity: true
    mic_identity_identities:
      - name: web
        namespace: shop
        client_id: 33333333-3333-4333-8333-333333333333
        resource_id: "/subscriptions/22222222-2222-4222-8222-222222222222/resourceGroups/nodes\
          /providers/Microsoft.ManagedIdentity/userAssignedIdentities/web"
    mic_identity_bindings:
      - {name: web, namespace: shop, identity: web, selector: web}
    mic_identity_wait: false  # the lab has no images
  roles:
    - keelson.k3s.mic_identity
