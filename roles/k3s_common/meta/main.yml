---
# No argument spec: site.yml runs this role, and a validation task would cost every host time in every run.
galaxy_info:
  author: The keelson.k3s maintainers
  description: The tasks that the playbooks and the other roles share; private to the collection
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
