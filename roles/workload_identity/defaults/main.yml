---
# Described in docs/identity.md.
workload_identity_enabled: false
workload_identity_issuer: ""
workload_identity_tenant_id: ""
workload_identity_cloud: AzurePublicCloud
workload_identity_output_dir: workload-identity
workload_identity_service_accounts: []
workload_identity_images: {}
workload_identity_replicas: 2
workload_identity_wait: true
workload_identity_wait_timeout: 300
