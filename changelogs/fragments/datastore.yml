---
major_changes:
  - >-
    The playbook ``compact`` gives the free space of etcd or SQLite back, and makes a full etcd take writes again.
minor_changes:
  - >-
    ``status`` and its files give the datastore's size, etcd's quota and alarms, and SQLite's log and lag of compaction.
    ``k3s_status_fail_on`` takes ``datastore``.
bugfixes:
  - >-
    Under etcd's alarm ``NOSPACE``, ``backup`` works, and ``site`` raises the quota and clears the alarm. If it would leave
    etcd full, it refuses at once and names the cures.
