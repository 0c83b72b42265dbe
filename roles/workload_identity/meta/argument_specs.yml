---
# All are raw, since a survey gives each as text. The role checks them, and names every fault at once.
argument_specs:
  main:
    short_description: Set up Azure Workload Identity on k3s
    description: Deploys the webhook, annotates ServiceAccounts, and writes the documents to publish and the federated
      credentials to create.
    options:
      k3s_servers:
        description: The inventory names of the cluster's servers. The default is the group C(server).
        type: raw
      workload_identity_enabled:
        description: Makes the role part of site.yml, and gives the servers the issuer.
        type: raw
        default: false
      workload_identity_issuer:
        description: Required. The public https URL at which you publish the two documents.
        type: raw
      workload_identity_tenant_id:
        description: Required. The UUID of the Entra tenant.
        type: raw
      workload_identity_cloud:
        description: The Azure cloud.
        type: raw
        default: AzurePublicCloud
      workload_identity_output_dir:
        description: The folder on the controller for the documents and the lists. Empty writes none.
        type: raw
        default: workload-identity
      workload_identity_service_accounts:
        description: Each has C(name) and C(client_id), and may have C(namespace), C(tenant_id), C(resource_id)
          and C(token_expiration).
        type: raw
      workload_identity_images:
        description: C(registry), C(webhook) and C(pull_secrets).
        type: raw
      workload_identity_replicas:
        description: The webhook's pods.
        type: raw
        default: 2
      workload_identity_wait:
        description: Wait for the webhook's rollout.
        type: raw
        default: true
      workload_identity_wait_timeout:
        description: How many seconds to wait.
        type: raw
        default: 300
