---
breaking_changes:
  - >-
    A new cluster is refused while settings stand inside a variable where nothing reads them, as in ``k3s: {version: ...}``, or in
    a ``group_vars`` that Ansible does not read. The waiver is ``nested-variable``.
