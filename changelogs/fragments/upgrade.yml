---
# One text, since the entries of the other sections are sorted by the alphabet.
release_summary: |
  Before you upgrade, do those of these steps that concern you. The most important come first.

  1. If backups go to a bucket or a host, set ``k3s_backup_passphrase`` or ``k3s_backup_unencrypted: true``, or the next one fails.
     If others could read the old bundles, rotate the token; the CAs in them stay valid.
  2. Backups now hold local volumes. Give the store room for them, or choose some with ``k3s_backup_volumes``. Take ``--limit`` off
     backup jobs. Offline or with a mirror of k3s, run ``airgap`` again or set ``k3s_restic_url``, to get restic.
  3. Give each cluster its own ``k3s_cluster_name``, where every playbook reads it. Move the bundles of former clusters out of its
     backup folder.
  4. Pin each chart's ``version`` to the installed one, and write ``on_failure: warn`` on a chart that can succeed only later. If the
     list of charts is given as text, check that its numbers and flags say what you want.
  5. List every MIC identity, binding and exception in one call of the role, or set ``mic_identity_prune: false``. Write
     ``namespaced: false`` on an identity that other namespaces use.
  6. Set ``rancher_version`` to 2.15.3 or later. Raise Cilium's ``k3s_cni_chart`` before a node gets Linux 7.2.
  7. Load the same variables and vaults in every job. Write each host as an item of its own in lists such as ``k3s_servers``.
  8. In monitors that rely on k3s's own snapshots, write ``snapshot`` for ``backup`` in ``k3s_status_fail_on``.
  9. In AWX, run ``awx/configure.yml`` again, and read the artifacts ``k3s_verify_result`` and ``k3s_reboot_result``.
  10. Have jobs that restore run ``site`` afterwards, and give ``k3s_delete_data`` to those that are meant to remove data.
  11. To keep Rancher off ``k3s_proxy``, set ``proxy`` in ``rancher_values`` and ``https_proxy`` in ``rancher_cert_manager_values``
      to an empty text.
  12. Set ``k3s_firewall_api_sources`` if the API is not for everyone. On adopted nodes, copy the directives that you need from
      ``/etc/rancher/k3s/before-adoption`` to ``k3s_service_options``.
  13. For a new cluster, give its agent token to agents that join from outside the inventory, and set ``secrets-encryption: false``
      if you do not want it. Running clusters stay as they are in both, but one with ``k3s_hardening`` gets encryption unless you
      set that.
  14. Give one value to each variable of the whole cluster, such as ``k3s_timeout`` or ``k3s_hardening``. One that you set for some
      nodes only now counts for all.
  15. Run ``site`` with ``--check --diff``, and follow each refusal. It also shows which nodes will restart once.

  After the first run, change the passwords that stood in ``k3s_proxy`` with Rancher, in a BGP peer or a chart's URL, in a Helm error
  that a run printed, or in a support archive that you passed on.
