---
# The role mic_identity. The module of that name documents the keys of each mapping.
each:
  scope: cluster
  read_by: [mic_identity]
variables:
  mic_identity_enabled:
    description: Makes the role part of site.yml, and gives new nodes their Azure provider ID.
    form: flag
    default: false
    example: true
  mic_identity_vm_id:
    description: This host's VM or scale set instance, as an Azure resource ID; C(none) for a host outside Azure. Unless
      given, the VM that has the node's name in MIC's resource group.
    form: text
    default: ""
    scope: host
    example: none
  mic_identity_state:
    description: C(present) or C(absent).
    form: text
    default: present
    example: absent
  mic_identity_namespace:
    description: Where MIC and NMI run.
    form: text
    default: aad-pod-identity
    example: identity
  mic_identity_deploy:
    description: False manages only identities, bindings and exceptions, for a MIC that was installed by other means.
    form: flag
    default: true
    example: false
  mic_identity_azure:
    description: How MIC signs in to Azure. It may hold a secret.
    form: mapping
    default: {}
    secret: parts
    example:
      tenant_id: 11111111-1111-4111-8111-111111111111
      subscription_id: 22222222-2222-4222-8222-222222222222
      resource_group: k3s-nodes
      use_managed_identity: true
  mic_identity_options:
    description: MIC's flags.
    form: mapping
    default: {}
    example: {sync_retry_duration: 30m}
  mic_identity_nmi_options:
    description: NMI's flags.
    form: mapping
    default: {}
    example: {block_instance_metadata: true}
  mic_identity_proxy:
    description: The URL of a proxy through which MIC and NMI reach Azure, or V(false) for none.
    form: text
    default: ""
    secret: parts
    example: http://proxy.example.org:3128
  mic_identity_images:
    description: Where the images of MIC and NMI come from.
    form: mapping
    default: {}
    example: {registry: registry.example.org}
  mic_identity_replicas:
    description: MIC's pods.
    form: number
    default: 2
    example: 1
  mic_identity_resources:
    description: The resources of MIC's pods.
    form: mapping
    default: {}
    example: {limits: {memory: 512Mi}}
  mic_identity_node_selector:
    description: Labels of the nodes on which MIC and NMI run.
    form: mapping
    default: {}
    example: {kubernetes.io/arch: amd64}
  mic_identity_tolerations:
    description: Taints that MIC tolerates.
    form: list
    default: []
    example: [{key: dedicated, operator: Exists}]
  mic_identity_identities:
    description: The identities.
    form: list
    default: []
    example:
      - name: web
        namespace: shop
        client_id: 33333333-3333-4333-8333-333333333333
        resource_id: /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.ManagedIdentity/userAssignedIdentities/web
  mic_identity_bindings:
    description: The bindings.
    form: list
    default: []
    example: [{name: web, namespace: shop, identity: web, selector: web}]
  mic_identity_exceptions:
    description: The exceptions.
    form: list
    default: []
    example: [{name: agent, namespace: monitoring, pod_labels: {app: agent}}]
  mic_identity_prune:
    description: Remove the identities, bindings and exceptions that the role made and that are no longer listed. Unless
      given, the role does so, but refuses if all three lists are empty.
    form: flag
    default: ""
    example: false
  mic_identity_wait:
    description: Wait for the rollout and a live leader.
    form: flag
    default: true
    example: false
  mic_identity_wait_timeout:
    description: How many seconds to wait.
    form: time
    default: 300
    example: 600
