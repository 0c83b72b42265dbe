---
ancestor: null
releases:
  0.1.0:
    release_date: "2026-12-26"
    changes:
      release_summary: The first release.
  0.2.0:
    release_date: "2026-12-30"
    changes:
      release_summary: >-
        Rolls wait for workloads, upgrades follow safe steps, and other tools' inventories work as they
        are. Clusters and backups of 0.1.0 keep working, and so do its names. Run ``site`` with ``--check``
        first, since the plan refuses more. A refusal below names its waiver in brackets, which goes into
        ``k3s_waive``.
      major_changes:
        - >-
          The playbook ``verify`` proves from inside pods that the cluster serves. ``k3s_verify`` ends
          ``site``, ``reboot`` and ``restore`` with it.
        - The playbook ``diagnose`` writes a support archive, with secrets masked.
        - The playbook ``stop`` stops nodes with their containers, and ``site`` starts them again.
        - >-
          ``status`` shows ailing workloads, known faults and the virtual IP's holder. It fails for the
          conditions in ``k3s_status_fail_on``, and writes JSON or Prometheus text to ``k3s_status_path``.
        - >-
          ``k3s_upgrade_stepwise`` upgrades across many releases in one run, and ``k3s_airgap_from`` fetches
          that route.
        - The collection knows k3s's releases up to v1.37, and their faults.
        - >-
          ``k3s_before_node``, ``k3s_while_drained`` and ``k3s_after_node`` run your tasks around a node.
        - >-
          ``k3s_agent_batch`` takes a list. ``k3s_roll_by``, ``k3s_roll_pause``, ``k3s_drain_options``
          and ``k3s_reboot`` shape a roll.
        - "``k3s_cni`` installs Cilium, and ``k3s_load_balancer`` MetalLB."
        - >-
          The inventories of k3s-ansible, PyratLabs' role and timothystewart6's playbooks are recognised
          and translated. ``k3s_servers`` and ``k3s_agents`` work in every playbook, and facts are gathered
          if a variable uses them.
        - >-
          For hosts there are ``k3s_service_environment``, ``k3s_service_options``, ``k3s_bin_dir``, ``k3s_images``,
          ``k3s_static_pods``, ``k3s_containerd_template`` and ``k3s_ca``. Agents can join over ``vpn-auth``.
        - "``site`` has the tags ``k3s``, ``rancher`` and ``identity``."
        - >-
          ``k3s_hardening_pod_security`` can warn instead of enforcing, and ``mic_identity_proxy`` gives
          MIC and NMI a proxy.
        - >-
          AWX gets templates for the new playbooks and, with ``awx_backup_to``, a schedule for backups.
      minor_changes:
        - >-
          After a drain, a roll waits until the evicted workloads are back, and stops if they are not.
          ``k3s_wait_for_workloads=false`` gives the former behaviour.
        - A roll runs a spare CoreDNS pod, ``kube-system/keelson-coredns``, until it ends.
        - The plan warns of what its drains will cost, and of APIs in use that an upgrade removes.
        - >-
          ``site`` waits for the jobs of ``k3s_helm_charts``. It warns if one fails, or if a packaged
          component cannot run.
        - "``site`` sets up no add-on after a server failed."
        - >-
          The plan and the summary are worded anew, and with them the texts ``done`` and ``drift`` in
          the published summaries.
        - >-
          A server that is only slow keeps the virtual IP. A running cluster gets this at the next upgrade
          of all its servers.
        - >-
          Bundles also hold the keys of ``secrets-encryption``, and one is stored only if its Secrets
          can be decrypted.
        - >-
          New installs of Rancher get a patched cert-manager and ``k3s_proxy``. One that runs is not restarted
          for this.
        - In a new cluster with one server, the agents get the release while the server starts.
        - All timeouts take ``1h30m``, and all flags take Ansible's own words for true and false.
      breaking_changes:
        - >-
          An inventory with no server fails, where the run did nothing and succeeded (``no-cluster``).
        - A variable that is one slip away from one of the collection's (``misspelt-variable``).
        - >-
          An upgrade that embedded etcd may not survive, such as from v1.33.4 straight to v1.34 (``etcd-upgrade-path``).
        - A setting or an operation that a known fault of the release makes fail (``known-fault``).
        - >-
          ``reboot``, ``remove_node``, a partial ``reset`` and a certificate renewal, while a restore
          or a rotation is half done (``unfinished-operation``).
        - "``reset`` and ``backup`` in a sliced AWX job, as in the other playbooks (``sliced-job``)."
        - Hardening, where pods run that it would not let start again (``pod-security``).
        - A new ``agent-token`` on a release that cannot save it (``fixed-agent-token``).
        - >-
          A restart that k3s would not survive, or an encryption key that it cannot save (``unsaved-file``).
        - A server whose move from SQLite to etcd was cut short (``unfinished-move``).
        - >-
          Servers with data from before a restore (``stale-server``), and one that etcd has removed (``removed-server``).
        - A restore without the key of the backup's Secrets (``unreadable-secrets``).
        - >-
          A ``rewrite`` pattern in ``k3s_registries`` whose brackets do not match (``registry-rewrite``).
        - >-
          On a new cluster, a binding of MIC to an identity that is not listed (``unknown-identity``).
        - >-
          With the new add-ons, a change of ``k3s_cni`` (``fixed-cni``), a skipped minor version of Cilium
          (``cilium-version``), and addresses for MetalLB that the cluster uses (``load-balancer-addresses``).
      security_fixes:
        - >-
          A backup could go to Amazon in place of the server's S3 endpoint, if ``k3s_backup_s3`` gave
          only some keys or the endpoint was an adopted setting. The settings now merge, and the server's
          keys go to no other endpoint.
        - >-
          A joining node's probe sent the token's password without checking the CA that the token names.
        - >-
          A killed run left the token and, in a restore, the CA keys in the controller's temporary folder.
          The next run now removes them. Delete those that 0.1.0 left in ``~/.ansible/tmp`` yourself.
        - Two replies of a node could be encrypted with one key stream, if SSH sent a request twice.
      bugfixes:
        - >-
          A changed ``agent-token`` made each server exit at its next start. Such servers are now mended.
        - >-
          With ``secrets-encryption`` turned on after the cluster was created, backups lacked the key.
          Take a new one.
        - A move from SQLite to etcd that was cut short gave an empty cluster.
        - A slow etcd could fool the count of the quorum before a restart or a removal.
        - >-
          Two runs with different settings could both succeed and leave a mixture. One of them now fails.
        - >-
          A restore works with ``token-file``, ``log`` and another ``agent-token``, and keeps adopted
          settings.
        - A large etcd snapshot no longer fills the controller's memory.
        - A snapshot comes from etcd itself when k3s refuses or gives up.
        - >-
          Backups to S3 work with Object Lock, virtual-host addressing and a policy that is limited to
          the folder.
        - >-
          After a server's restart, the next drain could begin while no controller manager kept Services'
          endpoints.
        - A restarted node is ready only once its new kubelet says so.
        - A host that goes silent during a call fails within ``k3s_timeout``.
        - >-
          The controller's time for a roll grows with the number of hosts, and no longer with its square.
        - Adoption dropped the flags after a stray word, on releases that read them.
        - >-
          With ``flannel-iface`` and a virtual IP, a valid plan failed on the server that held the address.
        - >-
          ``reset`` also removes the rules of older flannels, the pods' logs and their cgroups, and what
          Cilium leaves.
        - A registry's URL under ``configs`` is read as its host.
        - Alpine can be set up and reset, and SUSE gets the right SELinux package.
        - A failure shows the kubelet's refusal of a flag, not its help text.
        - >-
          YAML with many aliases, or one that refers to itself, gets a message instead of taking all memory.
        - >-
          ``node_cert_check`` matches an address only with a certificate's addresses, as TLS clients do.
        - >-
          A second run of ``mic_identity`` changes nothing, and a removal names the identities that stay
          attached.
        - Rancher's features go by its release, since one unknown name made it ignore them all.
  0.3.0:
    release_date: "2027-01-04"
    changes:
      release_summary: |
        Before you upgrade from 0.2.0, do those of these steps that concern you. The most important come first.

        1. If backups go to a bucket or a host, set ``k3s_backup_passphrase`` or ``k3s_backup_unencrypted: true``, or
           the next one fails. If others could read the old bundles, rotate the token; the CAs in them stay valid.
        2. Backups now hold local volumes, and a restore takes them back too. Give the store room for them, or choose
           some with ``k3s_backup_volumes``. Take ``--limit`` off backup jobs. Offline or with a mirror of k3s, run
           ``airgap`` again or set ``k3s_restic_url``, to get restic.
        3. Give each cluster its own ``k3s_cluster_name``, where every playbook reads it. Move the bundles of former
           clusters out of its backup folder.
        4. Pin each chart's ``version`` to the installed one, and write ``on_failure: warn`` on a chart that can succeed
           only later. If the list of charts is given as text, check that its numbers and flags say what you want.
        5. List every MIC identity, binding and exception in one call of the role, or set ``mic_identity_prune: false``.
           Write ``namespaced: false`` on an identity that other namespaces use.
        6. Set ``rancher_version`` to 2.15.3 or later. Raise Cilium's ``k3s_cni_chart`` before a node gets Linux 7.2.
        7. Load the same variables and vaults in every job. Write each host as an item of its own in lists such as
           ``k3s_servers``.
        8. In monitors that rely on k3s's own snapshots, write ``snapshot`` for ``backup`` in ``k3s_status_fail_on``.
        9. In AWX, run ``awx/configure.yml`` again, and read the artifacts ``k3s_verify_result`` and
           ``k3s_reboot_result``.
        10. Have jobs that restore run ``site`` afterwards, since only that applies manifests and charts. Give
            ``k3s_delete_data`` to jobs that are meant to remove data.
        11. To keep Rancher off ``k3s_proxy``, set ``proxy`` in ``rancher_values`` and ``https_proxy`` in
            ``rancher_cert_manager_values`` to an empty text.
        12. Set ``k3s_firewall_api_sources`` if the API is not for everyone. On adopted nodes, copy the directives that
            you need from ``/etc/rancher/k3s/before-adoption`` to ``k3s_service_options``.
        13. For a new cluster, give its agent token to agents that join from outside the inventory, and set
            ``secrets-encryption: false`` if you do not want it. Running clusters stay as they are in both, but one with
            ``k3s_hardening`` gets encryption unless you set that.
        14. Give one value to each variable of the whole cluster, such as ``k3s_timeout`` or ``k3s_hardening``. One that
            you set for some nodes only now counts for all.
        15. Run ``site`` with ``--check --diff``, and follow each refusal. It also shows which nodes will restart once.

        After the first run, change the passwords that stood in ``k3s_proxy`` with Rancher, in a BGP peer or a chart's
        URL, in a Helm error that a run printed, or in a support archive that you passed on.

        Clusters and backups of earlier releases keep working. New bundles have format 2, which those releases do not
        open. A refusal below names its waiver in brackets, which goes into ``k3s_waive``.
      major_changes:
        - >-
          ``backup`` and ``restore`` take the files of local volumes along. ``k3s_restore_volumes`` restores
          some claims into a running cluster, and ``k3s_volumes_to`` moves volumes in ``restore`` and
          ``remove_node``.
        - >-
          One run spans many clusters, which ``k3s_cluster_name`` tells apart. ``site`` rolls out by ``k3s_cluster_batch``
          and by stages, with a soak and a budget of failures. ``k3s_hold`` leaves a cluster alone, and
          ``k3s_send_only`` sends a release ahead.
        - >-
          The playbook ``recover`` rebuilds etcd's lost quorum from the survivor with the newest data.
        - >-
          The playbook ``compact`` gives the datastore's free space back, and makes a full etcd take writes
          again.
        - >-
          ``site`` follows a changed address. ``k3s_rejoin`` moves or replaces an etcd member, renames
          a node, or changes its role, and keeps its volumes.
        - >-
          ``status`` shows volumes and the datastore's size, and ``k3s_status_fail_on`` takes ``datastore``
          and ``snapshot``.
        - >-
          ``k3s_kubelet_config`` holds the kubelet's settings that have no flag, and ``site`` can turn
          on ``secrets-encryption`` for several servers.
        - >-
          For a fleet, AWX gets a workflow with a job for each stage and optional approvals, and a kubeconfig
          for each cluster. Every template for the nodes takes a limit.
        - The roles document their results. ``k3s_server_result`` has the kubeconfig's path.
      minor_changes:
        - >-
          Every HelmChart gets ``failurePolicy: abort`` and ``forceConflicts: true``, so a failed upgrade
          keeps the release and its claims. The first run upgrades each release once, to the version that
          it has. ``failurePolicy: reinstall`` in a chart's ``spec`` gives the former behaviour.
        - >-
          A chart that Helm cannot install fails the run and is drift. Drains and restarts wait for Helm's
          running jobs.
        - >-
          Nodes on v1.32.0 to v1.32.3 restart once to close the kubelet's port 10255 (``open-kubelet-port``),
          and so do servers whose release keeps only 5 snapshots in S3 (``short-s3-retention``). A node
          that has lost ``flannel.1`` restarts too.
        - >-
          The keepalived of a cluster that 0.1.0 built is rewritten, and the virtual IP may move once.
          Until then, a ``--limit`` with only some servers is refused.
        - >-
          Rancher and cert-manager get ``k3s_proxy``, and Rancher loses the features that its version
          lacks. Their pods roll once.
        - >-
          An import into Rancher and ``rancher_node_config`` read proxies as downloads do. Write ``http://HOST:PORT``,
          and percent-encode the password.
        - >-
          The API's port is not opened to anyone if a firewall rule of yours limits it. An earlier wide
          rule stays until ``k3s_firewall_api_sources`` is set.
        - >-
          ``node-name`` is written into every ``config.yaml``, with no restart, so a changed hostname
          renames no node.
        - "``restore`` ends when DNS serves. ``backup`` fails if a volume could not be taken."
        - >-
          A kubeconfig, a backup or an export in a git work tree gets a rule in ``.git/info/exclude``.
          Commit an encrypted export with ``git add -f``.
        - >-
          Over several clusters, the certificates' metrics bear each node's own cluster as their label.
        - A new cluster gets Cilium 1.18.14, 1.19.9 or 1.20.5. An installed one stays.
        - >-
          A host that cannot be used is named with the reason that SSH, sudo or Python gave. The last
          table says that a node was rolled back.
        - >-
          A run with nothing to do is faster, agents of a new cluster join sooner, and warnings are given
          only where they matter.
        - >-
          The plan refuses to bring Cilium to a 32-bit host, or to an OpenRC host whose mounts are not
          shared. The waiver is ``cilium-kernel``.
        - The plan warns when it installs a Cilium that serves no ``hostPort`` beside ServiceLB.
        - >-
          From k3s v1.36, the plan names a MetalLB before 0.16 that has BGP peers, and refuses a new or
          changed peer.
        - >-
          With ``k3s_hardening``, an upgrade to v1.34 is refused while a probe or a lifecycle hook has
          a ``host``. The waiver is ``pod-security``.
        - The forecast of drains names a Job that an eviction would make fail.
        - A new installation of Rancher gets cert-manager 1.21.2.
        - >-
          The callback ``keelson.k3s.brief`` shows the plan, a line for each node, each failure once,
          and the result last. It is on in the clone's ``ansible.cfg``. A script that reads Ansible's
          recap from there needs ``ANSIBLE_STDOUT_CALLBACK=default``.
        - >-
          In the last table, more than seven nodes or clusters that had nothing to do share their rows.
          The artifact still lists each.
        - A restore shows one plan, and ``remove_node`` shows its steps before it acts.
        - >-
          Steps begin with a verb, and the last table and the artifact's ``done`` tell them in the past
          tense.
        - >-
          The plan names the objects and charts that change, and ``--diff`` shows their fields and values,
          without what may be secret.
        - >-
          ``status`` shows each node's newest known patch, its end of support and a pending reboot, also
          in its files and for fleets. ``k3s_status_fail_on`` takes ``outdated``.
        - >-
          A new cluster's agents start as soon as its server serves its CA, and no longer wait for its
          Node.
        - >-
          A node that joins counts as ready when its Node is, up to 10 seconds before its first Lease.
        - >-
          ``k3s_plan_path`` writes the plan as JSON or Markdown, with its steps, batches, warnings, losses,
          diffs and a digest.
        - "``k3s_plan_expect`` refuses any plan but the one with that digest, before any change."
        - >-
          AWX - a job publishes its plan as the artifact ``k3s_plan``, and ``awx/configure.yml`` makes
          a workflow of check, approval and run.
      breaking_changes:
        - >-
          A plan that would delete a Namespace, a claim, a volume, a CRD that has objects or a Helm release,
          or serve a volume empty, until ``k3s_delete_data`` names each. That holds for ``site``, ``remove_node``,
          ``restore`` and a partial ``reset``.
        - >-
          An inventory with another cluster's name (``other-cluster``), without some Ready servers (``missing-servers``),
          with a host that leads to another's machine (``swapped-hosts``), or with two hosts that are
          reached locally.
        - >-
          A node whose data directory is empty though it was ready (``missing-data``). systemd does not
          start k3s there either.
        - >-
          A new cluster while ``k3s_backup_to`` has bundles of its name (``earlier-cluster``), settings
          stand where nothing reads them (``nested-variable``), another tool's variable is not translated
          (``untranslated-variable``), or ``secrets-encryption`` is unset with an external datastore and
          your own token (``unknown-database``).
        - >-
          A new server where several clusters look like one (``merged-clusters``). In an inventory for
          PyratLabs' role, a new agent that neither ``k3s_agents`` nor the group ``k3s_cluster`` has.
          The add-ons' roles in a play with several clusters.
        - >-
          An undefined variable, a misspelt one (``misspelt-variable``), a host whose variables do not
          evaluate, and hosts that differ in a variable of the whole cluster. ``reset`` needs ``k3s_reset_confirm``
          on each host.
        - >-
          A minor as ``k3s_version`` while the nodes run another, without ``k3s_upgrade`` (``version-channel``).
        - >-
          An argument that a component would exit on (``rejected-argument``), a move from SQLite that
          loses the data (``lossy-sqlite-move``), and an upgrade that lets anonymous requests in (``anonymous-requests``).
          ``known-fault`` no longer waives the first two, and covers more faults.
        - >-
          A key that the patch of v1.22 or v1.23 lacks (``wrong-version``), and ``etcd-s3`` or a schedule
          of snapshots without embedded etcd (``s3``).
        - >-
          An unfit data disk (``data-disk``), a missing kernel module (``kernel-module``), a new host's
          address or route in the pod or service range (``address-in-range``), and an endpoint that leads
          to no server (``dead-endpoint``).
        - >-
          A directive that systemd would ignore (``unknown-directive``). In ``k3s_service_options`` and
          ``k3s_service_environment``, quote decimals and modes; the node restarts once.
        - >-
          A chart with no ``version``, a login in a chart's URL (``chart-password``), a change that k3s
          might answer with a reinstall (``helm-reinstall``), and a malformed HelmChartConfig.
        - >-
          An object that is too large to store (``object-size``), a change of charts or data while a server
          is away (``stale-manifests``), and k3s-ansible's ``extra_manifests`` on agents alone.
        - >-
          A Cilium that fails on a node's kernel (``cilium-kernel``), or an unknown ``routingMode`` or
          ``tunnelProtocol``. MIC without ``route_localnet`` (``nmi-unreachable``).
        - >-
          Credentials in a file that git tracks (``tracked-credentials``), and a hook that Ansible cannot
          load (``unloadable-hook``).
        - >-
          ``k3s_roll_pause: confirm`` under AWX (``no-terminal``), and a relaunched job that may be a
          slice (``sliced-job``).
        - >-
          A rotation of a ``secretbox`` key on several servers (``secretbox-rotation``), and ``recover``
          while a majority could be started (``startable-majority``).
        - >-
          A restore from a folder in which the cluster is ambiguous, or of a snapshot that exceeds etcd's
          quota.
        - >-
          ``site`` puts back a listed object, or an object of a listed chart, that was deleted or changed
          by hand, and ``status`` counts it as drift. To keep a change, put it in the inventory, or annotate
          the object with ``keelson.k3s/drift=ignore``. A deleted claim comes back only if ``k3s_delete_data``
          names it.
      security_fixes:
        - >-
          New clusters get ``secrets-encryption`` and an agent token of their own. To move a running one,
          set both in ``k3s_server_config``, run ``site``, then ``rotate_token``. Its existing Secrets
          are encrypted too.
        - >-
          A MIC identity is confined to its namespace, and one that leaves the role's lists is removed.
          Before, any pod with the label could claim it.
        - >-
          Passwords of ``k3s_proxy`` stood in Rancher's and cert-manager's objects, and those of BGP in
          MetalLB's. They now go into Secrets. Old ReplicaSets and backups still hold them.
        - Helm's errors, a failing probe's output and the support archive could hold secrets.
        - >-
          The manual recommended Rancher 2.14.3, which has CVE-2026-88804. The plan and ``status`` name
          a Rancher that lacks the fix.
      bugfixes:
        - >-
          A restore dropped the writes in SQLite's ``-wal`` file, and failed on a snapshot with an etcd
          alarm. ``backup`` and ``site`` work under ``NOSPACE``.
        - >-
          With ``etcd-snapshot-restrictions``, each backup left a snapshot that nothing pruned. Delete
          any ``keelson-*`` files in k3s's own folder of snapshots.
        - >-
          A failed upgrade of a chart could pass for a success, and numbers and flags became text in a
          list of charts or manifests that was given as text.
        - >-
          A server could restart although handing on etcd's leadership had stalled another, and a cluster
          could be founded without a server that had dropped out of the play.
        - Two runs with different settings could both succeed, if they changed different nodes.
        - >-
          ``remove_node`` followed the first host's ``k3s_drain``, and the variables of a roll were ignored
          on the group ``agent``.
        - >-
          ``status`` over several clusters advised wiping all but the first, and an offline cluster lost
          its name in the status file.
        - >-
          Adding ``k3s_load_balancer`` while no server was ready left the cluster with no load balancer.
        - A stepwise upgrade could stop at a release that is younger than its goal.
        - >-
          A roll stopped for a webhook or a quota that refused its aids, for the pods of Helm's jobs,
          or for a host with no work that became unreachable.
        - >-
          Valid input was refused or failed, such as an empty ``auths``, a blank ``k3s_timeout``, a host's
          name with a space, and ``fail-cgroupv1=False``.
        - Adoption dropped the old unit's own directives.
        - >-
          ``restore`` and ``rotate_token`` broke off with ``--check``, the add-ons' roles under a false
          ``when``, and every playbook under Mitogen.
        - Under a callback that writes JSON, standard output is JSON.
        - A cluster whose CA file lacks its root can be installed, surveyed and joined.
        - >-
          Manifests no longer wait in vain on the releases of v1.21 that store no checksum in an Addon.
        - The warning of removed APIs leaves out those that only k3s and Kubernetes use.
        - The check before hardening follows the Pod Security standard of the wanted release.
        - >-
          Packaged pods are no longer warned of for an image that is still being imported, an event that
          they have got past, or a probe that fails just after a start.
        - >-
          A reboot of the controller itself is refused in the plan, and no longer leaves its node drained.
        - >-
          A drain shows why a webhook puts an eviction off, and no longer blames a disruption budget.
        - On macOS, S3 no longer asks the system for its proxies, which can crash Ansible's worker.
        - S3's refusal of a download is explained as a missing permission.
        - >-
          A restore to a release before v1.37 no longer applies that release's chart of the Gateway API
          again.
        - A healthy restart no longer says ``PLEG is not healthy``.
        - A restore no longer advises bringing back a server that only refuses the login.
