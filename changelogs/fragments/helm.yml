---
breaking_changes:
  - >-
    A chart from a repository or ``oci://`` needs one ``version``, in ``k3s_helm_charts`` and in a HelmChart of ``k3s_manifests``.
    Without one, each upgrade of k3s moved it to the newest. The refusal names the installed version.
  - >-
    On a k3s whose HelmChart has no ``failurePolicy``, a change to an installed chart is refused, also for Rancher and cert-manager.
    So is one to a chart whose HelmChartConfig is not in ``k3s_manifests`` and has the policy ``reinstall``. Upgrade k3s first, or set
    that policy to ``abort``. The waiver is ``helm-reinstall``.
  - >-
    A chart that Helm cannot install fails the run and counts as drift, also one that ``k3s_manifests`` installs or configures.
  - >-
    A HelmChartConfig is refused if its values are no YAML mapping, a field is misspelt, or its chart is in another namespace.
    Correct it as the message says.
minor_changes:
  - >-
    Every HelmChart gets ``failurePolicy: abort`` and ``forceConflicts: true``, and a HelmChartConfig gets its chart's policy, so a
    failed upgrade keeps the release and its volume claims. The first run upgrades each release once to the version that it has, and
    does not restart k3s. To keep k3s's reinstall, write ``failurePolicy: reinstall`` in the chart's ``spec``.
  - >-
    A drain and a server's restart wait while one of k3s's Helm jobs is running, and each stop of an upgrade waits for the packaged
    charts. A packaged release that has failed is tried again, and fails the run if that does not help.
security_fixes:
  - >-
    Helm's error could quote a whole Secret, or a chart's values. Both are now left out.
bugfixes:
  - >-
    Numbers and flags in ``k3s_helm_charts`` and ``k3s_manifests`` became text when the whole list was given as text, so that
    ``enabled: false`` counted as true. Such charts are upgraded once, to what their values say.
  - >-
    On the k3s releases of April to June 2026, a failed upgrade of a chart could pass for a success. Helm's own record now decides,
    its error is shown at once, and a corrected run goes on from the last revision that worked, also for Rancher.
  - >-
    The pods of k3s's Helm jobs and of local-path no longer stop a drain under ``local_data: refuse``, or the removal of a node.
