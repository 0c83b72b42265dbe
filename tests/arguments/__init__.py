"""Writes the table of what Kubernetes' components and etcd take, and holds it against the real programs."""
