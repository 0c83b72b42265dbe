---
# One server is a whole cluster: it keeps its data in SQLite, and runs pods too.
server:
  hosts:
    server-1:
      ansible_host: 192.0.2.1
      ansible_user: ops
