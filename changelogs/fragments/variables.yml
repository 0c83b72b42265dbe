---
breaking_changes:
  - A variable of the whole cluster counts for all its nodes, on whichever it is set, also outside ``--limit``. So ``k3s_manifests``
    or ``k3s_helm_charts`` on agents alone are applied, and ``k3s_hardening`` on the servers hardens the agents too. Every playbook
    refuses hosts that set different values, with no waiver.
  - The playbook ``reset`` needs ``k3s_reset_confirm`` on each host that it wipes. Only the first host's was read.
bugfixes:
  - The variables ``k3s_agent_batch``, ``k3s_roll_by`` and ``k3s_roll_pause`` were ignored on the group ``agent``.
  - The playbook ``remove_node`` follows the ``k3s_drain`` of the hosts that leave. It read the first host's.
  - YAML text in ``rancher_values``, ``rancher_cert_manager_values``, ``k3s_cni_values`` and the identity roles' variables keeps a
    value such as ``1.10``, and text with an alias of itself is refused.
  - A blank ``k3s_timeout`` or ``k3s_agent_batch``, as from an empty field of a survey, stands for the default.
  - A variable that does not evaluate is named in the error, and one that may be secret is not quoted.
minor_changes:
  - >-
    ``ansible-doc -t role`` and the reference show each variable's form, keys, scope and an example.
