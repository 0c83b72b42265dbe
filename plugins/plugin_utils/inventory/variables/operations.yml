---
# The variables of single playbooks, and of the role node_certs.
each:
  scope: cluster
variables:
  k3s_backup_to:
    description: The folder for backups, as a path on the controller, C(HOST:/path) or C(s3://bucket/path).
    form: text
    default: ""
    read_by: [backup, recover, remove_node]
    example: vault:/srv/backups
  k3s_backup_passphrase:
    description: Encrypts a backup's bundle, and opens it for a restore.
    form: text
    default: ""
    secret: whole
    read_by: [backup, restore, recover, remove_node]
    example: a long random text
  k3s_backup_unencrypted:
    description: Let a bundle go to a bucket or another host without a passphrase.
    form: flag
    default: false
    read_by: [backup]
    example: true
  k3s_backup_keep:
    description: How many of this cluster's bundles stay in the folder, or V(all).
    form: text
    default: all
    read_by: [backup]
    example: 14
  k3s_backup_volumes:
    description: The local volumes to back up. V(true), V(false), or a list of C(NAMESPACE) and C(NAMESPACE/CLAIM).
    form: list or text
    default: true
    read_by: [backup]
    example: [shop, wiki/db]
  k3s_backup_pause:
    description: The longest that a volume's pods are paused, while its last changes are copied.
    form: time
    default: 60
    read_by: [backup]
    example: 3m
  k3s_restic_url:
    description: A mirror of restic's releases.
    form: text
    default: ""
    secret: parts
    read_by: [backup, restore, recover, remove_node, airgap]
    example: https://mirror.example.org/restic
  k3s_backup_s3:
    description: How to reach S3. Each key replaces the server's C(etcd-s3-*) setting.
    form: mapping
    default: {}
    secret: parts
    read_by: [backup, restore, recover, remove_node]
    keys: [endpoint, region, access_key, secret_key, session_token, bucket_lookup_type, ca_file]
    example: {endpoint: s3.example.org, region: eu-1}
  k3s_restore_from:
    description: A bundle, an etcd snapshot or an SQLite database, or a folder for its newest bundle.
    form: text
    default: ""
    read_by: [restore]
    example: vault:/srv/backups
  k3s_restore_volumes:
    description: >-
      A list of C(NAMESPACE) and C(NAMESPACE/CLAIM) brings only those volumes back, into the running cluster. V(false)
      restores the datastore alone.
    form: list or text
    default: true
    read_by: [restore]
    example: [shop/db]
  k3s_volumes_to:
    description: The host that gets the volumes whose node goes, or a mapping from each such node to a host.
    form: mapping or text
    default: ""
    read_by: [restore, recover, remove_node]
    example: {agent-3: agent-4}
  k3s_restore_confirm:
    description: Must be true. The cluster loses whatever it was given since the backup.
    form: flag
    default: false
    read_by: [restore]
    example: true
  k3s_recover_confirm:
    description: Must be true. The cluster loses what only the lost servers had.
    form: flag
    default: false
    read_by: [recover]
    example: true
  k3s_restore_over_other_cluster:
    description: Must also be true if the hosts now belong to another cluster.
    form: flag
    default: false
    read_by: [restore]
    example: true
  k3s_remove:
    description: The hosts to remove, or the Nodes of machines that have left the inventory.
    form: hosts
    default: []
    read_by: [remove_node]
    example: [agent-3]
  k3s_reset_confirm:
    description: Must be true on each host that is to lose k3s and its data.
    form: flag
    default: false
    scope: host
    read_by: [reset]
    example: true
  k3s_export_path:
    description: The file for the exported variables. If blank, C(k3s-variables.yml).
    form: text
    default: ""
    read_by: [export]
    example: /srv/k3s/variables.yml
  k3s_verify:
    description: End the run with the checks of the playbook C(verify).
    form: flag
    default: false
    read_by: [site, reboot, restore, recover]
    example: true
  k3s_verify_image:
    description: An image with BusyBox's tools. If blank, the BusyBox of k3s's image archive.
    form: text
    default: ""
    read_by: [verify]
    example: registry.example.org/busybox:1.36
  k3s_verify_skip:
    description: The checks to leave out.
    form: names
    default: []
    read_by: [verify]
    example: [dns]
  k3s_status_fail_on:
    description: The conditions for which the playbook fails.
    form: names
    default: []
    scope: run
    read_by: [status]
    example: [unready, backup=7d]
  k3s_status_path:
    description: A file on the controller for the report.
    form: text
    default: ""
    scope: run
    read_by: [status]
    example: k3s.prom
  k3s_diagnose_path:
    description: The folder or file for the archive. If blank, the current folder.
    form: text
    default: ""
    scope: run
    read_by: [diagnose]
    example: /srv/support
  k3s_airgap_architectures:
    description: The architectures to fetch, of V(amd64), V(arm64) and V(armhf).
    form: names
    scope: run
    read_by: [airgap]
    default: [amd64]
    defined: false
    example: [amd64, arm64]
  k3s_airgap_from:
    description: The running version, from which the whole route of an upgrade is fetched.
    form: text
    scope: run
    read_by: [airgap]
    example: v1.29.10+k3s1
  node_certs_renew:
    description: Whether to restart the nodes whose certificates are due, and refresh the operator's kubeconfig.
    form: flag
    default: false
    read_by: [node_certs]
    example: true
  node_certs_renew_before:
    description: A certificate with less than this left is due, such as V(30d). By default k3s's own window.
    form: time
    default: ""
    read_by: [node_certs]
    example: 30d
  node_certs_fail_below:
    description: Fail each node that has a certificate with less than this left, or one that is of no use.
    form: time
    default: ""
    read_by: [node_certs]
    example: 7d
  node_certs_textfile:
    description: A file on the controller to write Prometheus metrics to.
    form: text
    default: ""
    scope: run
    read_by: [node_certs]
    example: /var/lib/node_exporter/k3s.prom
