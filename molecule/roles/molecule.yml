---
# Each public role alone, in a stranger's play and a run of its own, on an inventory with other group names.
prerun: false  # the default installs a copy of the collection for the user
ansible:
  cfg:
    defaults:
      callback_result_format: yaml
  env:
    KEELSON_LAB: moleculeroles
    LAB_SERVERS: ash birch cedar
    LAB_AGENTS: dogwood
  playbooks:
    create: ../steps/create.yml
    destroy: ../steps/destroy.yml
scenario:
  create_sequence: [create, prepare]
  converge_sequence: [create, prepare, converge]
  destroy_sequence: [destroy]
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
