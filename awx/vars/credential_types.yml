---
# The injectors are templates for AWX to fill, so !unsafe keeps Ansible from doing it.
awx_credential_types:
  - name: k3s token
    description: The cluster's token. Without one, a token is generated and then read from the servers.
    inputs:
      fields:
        - {id: token, label: Token, type: string, secret: true}
      required: [token]
    injectors:
      extra_vars:
        k3s_token: !unsafe "{{ token }}"

  - name: k3s backup passphrase
    description: Encrypts backups, and opens them for a restore.
    inputs:
      fields:
        - {id: passphrase, label: Passphrase, type: string, secret: true}
      required: [passphrase]
    injectors:
      extra_vars:
        k3s_backup_passphrase: !unsafe "{{ passphrase }}"

  - name: k3s Azure
    description: The service principal with which MIC attaches identities to the nodes' VMs.
    inputs:
      fields:
        - {id: tenant_id, label: Tenant ID, type: string}
        - {id: subscription_id, label: Subscription ID, type: string}
        - {id: resource_group, label: The nodes' resource group, type: string}
        - {id: client_id, label: Client ID, type: string}
        - {id: client_secret, label: Client secret, type: string, secret: true}
        - id: cloud
          label: Cloud
          type: string
          choices: [AzurePublicCloud, AzureUSGovernmentCloud, AzureChinaCloud]
          default: AzurePublicCloud
        - {id: vm_type, label: Kind of VM, type: string, choices: [standard, vmss], default: standard}
      required: [tenant_id, subscription_id, resource_group, client_id, client_secret]
    injectors:
      extra_vars:
        mic_identity_azure:
          tenant_id: !unsafe "{{ tenant_id }}"
          subscription_id: !unsafe "{{ subscription_id }}"
          resource_group: !unsafe "{{ resource_group }}"
          client_id: !unsafe "{{ client_id }}"
          client_secret: !unsafe "{{ client_secret }}"
          cloud: !unsafe "{{ cloud }}"
          vm_type: !unsafe "{{ vm_type }}"

  - name: k3s Rancher
    description: The first password of a Rancher to install, or the API token of one to import the cluster into.
    inputs:
      fields:
        - {id: bootstrap_password, label: "For an install: admin's first password", type: string, secret: true}
        - {id: import_token, label: "For an import: an API token without a scope", type: string, secret: true}
    injectors:
      extra_vars:
        rancher_bootstrap_password: !unsafe "{{ bootstrap_password }}"
        rancher_import_token: !unsafe "{{ import_token }}"
