---
requires_ansible: ">=2.16.0"

action_groups:
  kubernetes:
    - mic_identity
    - mic_identity_info
    - rancher_service
