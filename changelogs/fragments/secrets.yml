---
security_fixes:
  - >-
    New clusters get ``secrets-encryption`` and an agent token of their own, which ``rotate_token`` changes too. Running clusters
    keep what they have. To move one, set both in ``k3s_server_config``, run ``site``, then ``rotate_token``.
  - Turning on ``secrets-encryption`` later encrypts the existing Secrets too.
breaking_changes:
  - Agents that join a new cluster from another inventory need its ``agent-token`` as ``k3s_token``.
  - >-
    ``k3s_hardening`` turns on encryption in a running cluster, with a restart, or refuses where k3s cannot.
  - To found a cluster on an external datastore with your own token, set ``secrets-encryption`` to ``true`` or ``false``.
    The waiver is ``unknown-database``.
