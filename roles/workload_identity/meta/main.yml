---
galaxy_info:
  author: The keelson.k3s maintainers
  description: Set up Azure Workload Identity on k3s
  license: GPL-3.0-or-later
  min_ansible_version: '2.16'
dependencies: []
