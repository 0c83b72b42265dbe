---
bugfixes:
  - >-
    A server that had just handed on etcd's leadership restarted even if that had stalled another server.
    Now it counts the members again, also if etcd gave no answer to the handover.
