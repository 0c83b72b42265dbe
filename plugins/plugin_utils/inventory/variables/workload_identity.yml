---
# The role workload_identity.
each:
  scope: cluster
  read_by: [workload_identity]
variables:
  workload_identity_enabled:
    description: Makes the role part of site.yml, and gives the servers the issuer.
    form: flag
    default: false
    example: true
  workload_identity_issuer:
    description: Required. The public https URL at which you publish the two documents.
    form: text
    default: ""
    example: https://example.blob.core.windows.net/k3s
  workload_identity_tenant_id:
    description: Required. The UUID of the Entra tenant.
    form: text
    default: ""
    example: 11111111-1111-4111-8111-111111111111
  workload_identity_cloud:
    description: The Azure cloud.
    form: text
    default: AzurePublicCloud
    example: AzureChinaCloud
  workload_identity_output_dir:
    description: The folder on the controller for the documents and the lists. Empty writes none.
    form: text
    default: workload-identity
    example: /srv/oidc
  workload_identity_service_accounts:
    description: The ServiceAccounts to annotate. Each needs C(name) and C(client_id).
    form: list
    default: []
    keys: [name, namespace, client_id, tenant_id, resource_id, token_expiration]
    example: [{name: api, namespace: shop, client_id: 33333333-3333-4333-8333-333333333333}]
  workload_identity_images:
    description: Where the webhook's images come from.
    form: mapping
    default: {}
    keys: [registry, webhook, pull_secrets]
    example: {registry: registry.example.org}
  workload_identity_replicas:
    description: The webhook's pods.
    form: number
    default: 2
    example: 1
  workload_identity_wait:
    description: Wait for the webhook's rollout.
    form: flag
    default: true
    example: false
  workload_identity_wait_timeout:
    description: How many seconds to wait.
    form: time
    default: 300
    example: 600
