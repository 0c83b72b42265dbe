---
bugfixes:
  - A server that had just handed on etcd's leadership restarted even if that had stalled another server. Now it waits for that one.
