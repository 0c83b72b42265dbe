---
galaxy_info:
  author: The keelson.k3s maintainers
  description: Install, change, upgrade and repair k3s agents
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
