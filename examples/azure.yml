---
# Azure VMs whose pods sign in by Workload Identity. docs/identity.md says what to publish and create afterwards.
server:
  hosts:
    server-1: {ansible_host: 192.0.2.1}
    server-2: {ansible_host: 192.0.2.2}
    server-3: {ansible_host: 192.0.2.3}
agent:
  hosts:
    agent-1: {ansible_host: 192.0.2.21}
all:
  vars:
    ansible_user: azureuser
    k3s_version: v1.34.3+k3s1
    # A load balancer of your own for port 6443, in place of k3s_vip, which needs VRRP.
    k3s_api_endpoint: k3s.example.org
    workload_identity_enabled: true
    workload_identity_issuer: https://example.blob.core.windows.net/k3s
    workload_identity_tenant_id: 11111111-1111-4111-8111-111111111111
    workload_identity_service_accounts:
      - name: api
        namespace: shop
        client_id: 33333333-3333-4333-8333-333333333333
