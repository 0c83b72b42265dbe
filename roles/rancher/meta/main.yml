---
galaxy_info:
  author: The keelson.k3s maintainers
  description: Install Rancher on a k3s cluster, or register the cluster with a Rancher
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
