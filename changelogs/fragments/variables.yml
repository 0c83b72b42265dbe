---
bugfixes:
  - A variable of the whole cluster counts on whichever nodes it is set, also outside ``--limit``. ``k3s_agent_batch``,
    ``k3s_roll_by`` and ``k3s_roll_pause`` on the group ``agent`` were ignored. Hosts that set different values are refused.
  - YAML text in ``rancher_values``, ``rancher_cert_manager_values``, ``k3s_cni_values`` and the identity roles' variables keeps a
    value such as ``1.10``, and text with an alias of itself is refused.
  - The playbook ``reset`` needs ``k3s_reset_confirm`` on each host that it wipes. Only the first host's was read.
  - A blank ``k3s_timeout`` or ``k3s_agent_batch``, as from an empty field of a survey, stands for the default.
  - A variable that does not evaluate is named in the error, and one that may be secret is not quoted.
minor_changes:
  - >-
    ``ansible-doc -t role`` and the reference show each variable's form, keys, scope and an example.
