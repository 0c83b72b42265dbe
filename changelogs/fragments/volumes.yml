---
major_changes:
  - >-
    ``backup`` takes the files of local volumes with restic, pausing their pods for the last changes, and ``restore`` puts them back
    before any pod starts. ``k3s_restore_volumes`` restores some claims into a running cluster, and ``k3s_volumes_to`` moves volumes
    in ``restore`` and ``remove_node``. ``status`` shows each volume's size and last backup.
breaking_changes:
  - >-
    ``backup`` also runs on the agents, and fails if a local volume could not be taken. ``k3s_backup_volumes`` chooses them.
  - >-
    ``restore`` takes local volumes back to the backup too, unless ``k3s_restore_volumes`` is false. It refuses to serve a volume
    whose files are neither in the backup nor on its host, unless ``k3s_delete_data`` names it.
  - >-
    New bundles have format 2, which earlier releases do not open. Those of format 1 still restore.
