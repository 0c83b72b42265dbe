---
galaxy_info:
  author: The keelson.k3s maintainers
  description: Report on the certificates of k3s nodes, and renew those that are due
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
