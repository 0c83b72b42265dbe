---
bugfixes:
  - A ``cluster-cidr`` with too few node subnets only warns if the cluster has a CNI of your own, which may not use them.
