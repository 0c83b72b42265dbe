---
bugfixes:
  - The playbooks ``restore`` and ``rotate_token`` broke off with ``--check``, and ``rotate_token`` also when the token was already the wanted one.
  - The roles ``rancher``, ``mic_identity`` and ``workload_identity`` failed when they were imported with a ``when`` that is false.
