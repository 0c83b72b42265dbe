---
breaking_changes:
  - >-
    The plan refuses a hook that Ansible cannot load, which had ended the run with a node drained (waiver ``unloadable-hook``), and
    an object that is too large for Kubernetes to store (``object-size``). So it does a ``routingMode`` or ``tunnelProtocol`` that
    Cilium lacks.
minor_changes:
  - >-
    The plan warns of the files in a folder of ``k3s_manifests`` that k3s would treat otherwise: those in subfolders, and those with
    a ``.skip`` file.
  - A syntax error in YAML text names a tab or a no-break space that causes it.
bugfixes:
  - >-
    An empty ``auths`` in ``k3s_registries`` is accepted, and so is a name in ``disable`` that is also turned off the right way, such
    as ``kube-proxy`` beside ``disable-kube-proxy``.
