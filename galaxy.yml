---
namespace: keelson
name: k3s
version: 0.3.0
readme: README.md
authors:
  - The keelson.k3s maintainers
description: Turns an inventory into a k3s cluster. It surveys and plans first, then does only what is needed.
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
  - kubernetes
  - k3s
# A placeholder: the project has no public home yet. This is the only place that names one.
repository: https://example.org/placeholder/keelson.k3s
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - "*.tar.gz.age"
  - "*kubeconfig"
  - "*.bak"
  - Makefile
  - ansible.cfg
  - awx
  - collections
  - molecule
  - playbooks/collections
  - pyproject.toml
  - requirements-dev.txt
  - site.yml
  - tests
  - workload-identity
  - k3s-variables.yml
