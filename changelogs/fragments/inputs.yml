---
breaking_changes:
  - >-
    A kubeconfig, a plain backup or an export with credentials is refused where git tracks the file, or a rule with ``!`` lets it
    in. The waiver is ``tracked-credentials``.
  - >-
    A backup to a bucket or a host is refused if it would go in the clear unasked. Older bundles still restore.
  - >-
    In every playbook, a value that refers to an undefined variable is an error, where it stood for the default, and a misspelt
    variable is refused. The waiver for the second is ``misspelt-variable``.
  - >-
    A host whose variables do not evaluate, or that fails to give the facts which they use, stops the plan, where the other hosts
    were changed without it. Mend it, or leave it out with ``--limit '!HOST'``.
  - >-
    ``etcd-s3: true`` and ``etcd-snapshot-schedule-cron`` are refused with SQLite or an external datastore, of which k3s takes
    no snapshots. Remove them (``k3s_backup_s3`` inherits the other ``etcd-s3-*`` keys without them), or set ``cluster-init:
    true``. The waiver is ``s3``.
  - >-
    ``k3s_status_fail_on=backup`` counts only the bundles that ``backup`` has stored. The new condition ``snapshot`` counts k3s's
    own.
  - >-
    The artifacts of ``verify`` and ``reboot`` have new names. Under their old names, which are variables too, they made the next
    job of a workflow fail.
  - >-
    Under AWX or ansible-runner, a plan that would ask for ``k3s_roll_pause: confirm`` is refused, where the job waited for
    ever. Give a time, or use approval nodes. The waiver is ``no-terminal``.
  - >-
    A relaunched AWX job is refused as a slice, unless a server shows that the inventory has all the cluster's Nodes. Launch the
    template anew, or waive ``sliced-job``.
  - >-
    ``verify`` refuses a run that spans two clusters, of which it tried only the first. Verify each with ``--limit``.
bugfixes:
  - >-
    A server that had dropped out of the play, and then answered again, passed for one outside ``--limit``. It now counts as
    unreachable, so no cluster is founded without it.
  - >-
    A host whose name has a space, a colon or another sign of Ansible's patterns is no longer left out of the run. An item of the
    lists ``k3s_servers``, ``k3s_agents``, ``k3s_remove`` and ``k3s_rejoin`` is no longer split at spaces.
  - >-
    A kubeconfig, a backup or the file of ``export`` that lands in a git work tree gets a rule in ``.git/info/exclude``, unless
    git ignores it already, so that ``git add -A`` cannot take it. To commit an export that you have encrypted, use ``git add
    -f``.
