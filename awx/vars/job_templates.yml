---
# An answer outranks the inventory, even a blank one. So a survey asks only what is decided for one run, and never
# what the cluster should be.
awx_job_templates:
  - name: site
    playbook: awx/site.yml
    description: Install, change, upgrade or repair the cluster, as the inventory says.
    survey:
      - &upgrade
        variable: k3s_upgrade
        question_name: Upgrade to the channel's newest version?
        question_description: Only counts if k3s_version is a channel.
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: true
      - variable: k3s_rejoin
        question_name: Hosts that may join anew, being wiped or broken, or with a new address, name or role
        question_description: Inventory names, with commas between.
        type: text
        required: false
      - &delete_data
        variable: k3s_delete_data
        question_name: Volumes, claims, Namespaces and releases that this run may destroy
        question_description: Leave it empty, or copy the names from the refusal of an earlier run.
        type: textarea
        required: false

  - name: status
    description: Report on the cluster, and change nothing.

  - name: verify
    description: Prove from inside pods that the cluster serves.

  - name: diagnose
    description: Write a support archive from the nodes that answer.
    survey:
      - variable: k3s_diagnose_path
        question_name: Folder for the archive
        question_description: It must be mounted into the job, whose own files are gone when it ends.
        type: text
        required: true

  - name: certs
    description: Report on the nodes' certificates and, on request, renew them.
    survey:
      - variable: node_certs_renew
        question_name: Renew the certificates that are due?
        question_description: This restarts k3s on their nodes.
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: true
      - variable: node_certs_renew_before
        question_name: Due with less than this left
        question_description: Such as 30d. If blank, k3s's own window.
        type: text
        required: false
      - variable: node_certs_fail_below
        question_name: Fail with less than this left
        question_description: Such as 30d. If blank, the job only reports.
        type: text
        required: false

  - name: backup
    description: Take a backup of the datastore, the token and the local volumes, store it and check it.
    survey:
      - variable: k3s_backup_to
        question_name: The folder for the backup
        question_description: HOST:/path on an inventory host, or s3://bucket/path.
        type: text
        required: true
      - variable: k3s_backup_keep
        question_name: How many backups stay there?
        question_description: A number, or all.
        type: text
        default: all
        required: true

  - name: restore
    description: Take the cluster back to a backup.
    survey:
      - variable: k3s_restore_from
        question_name: The backup
        question_description: HOST:/path or s3://bucket/path. A folder means its newest backup of this cluster.
        type: text
        required: true
      - variable: k3s_restore_confirm
        question_name: Stop the cluster, and lose all that it was given since the backup?
        question_description: Without this, no host is changed.
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: true
      - variable: k3s_restore_over_other_cluster
        question_name: Even if the hosts now belong to another cluster?
        question_description: That cluster is lost.
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: true
      - variable: k3s_restore_volumes
        question_name: Only these volumes, into the running cluster
        question_description: NAMESPACE or NAMESPACE/CLAIM, with commas between. If blank, the whole cluster.
        type: text
        required: false
      - &volumes_to
        variable: k3s_volumes_to
        question_name: The host that gets the volumes of a node that goes
        question_description: One host, or pairs such as agent-3=agent-4 with commas between.
        type: text
        required: false
      - *delete_data

  - name: recover
    description: Rebuild etcd's lost quorum from the survivor with the newest data.
    survey:
      - variable: k3s_recover_confirm
        question_name: Restart all nodes, and lose what only the lost servers had?
        question_description: Without this, no host is changed.
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: true
      - *volumes_to
      - *delete_data

  - name: compact
    description: Give the datastore's free space back, and make a full etcd take writes again.

  - name: reboot
    description: Reboot the nodes, servers one at a time and then agents in batches.
    survey:
      - variable: k3s_drain
        question_name: Drain each node first?
        question_description: Its pods are evicted within their disruption budgets.
        type: multiplechoice
        choices: ["false", "true"]
        default: "true"
        required: true

  - name: stop
    description: Stop k3s and its containers. With no limit, that is the whole cluster. The template site starts them.
    survey:
      - variable: k3s_drain
        question_name: Drain each node first?
        question_description: Only counts if the rest of the cluster stays up.
        type: multiplechoice
        choices: ["false", "true"]
        default: "true"
        required: true

  - name: remove_node
    description: Take nodes out of the cluster, and uninstall k3s from them.
    survey:
      - variable: k3s_remove
        question_name: The hosts to remove
        question_description: Inventory names, with commas between. Their k3s data is deleted.
        type: text
        required: true
      - variable: k3s_drain
        question_name: Drain each node first?
        question_description: Its pods are evicted within their disruption budgets.
        type: multiplechoice
        choices: ["false", "true"]
        default: "true"
        required: true
      - *volumes_to
      - *delete_data

  - name: reset
    description: Uninstall k3s and delete its data.
    survey:
      - variable: k3s_reset_confirm
        question_name: Delete the cluster's data, local volumes and snapshots?
        question_description: Without this, no host is changed.
        type: multiplechoice
        choices: ["false", "true"]
        default: "false"
        required: true
      - *delete_data

  - name: rotate_token
    description: Change the token to that of the credential, or with none to a random one.

  - name: rotate_encryption_keys
    description: Change the key that encrypts Secrets.

  - name: export
    description: Write a running cluster's settings as inventory variables.
    survey:
      - variable: k3s_export_path
        question_name: The file to write
        question_description: On a volume that is mounted in the job, since its own disk is discarded.
        type: text
        required: true

  - name: airgap
    description: Fetch a k3s release for hosts that have no internet.
    limit: false  # it runs on no host of the inventory, so a limit would leave a job that does nothing and succeeds
    survey:
      - variable: k3s_airgap_dir
        question_name: The folder to fill
        question_description: On a volume that is mounted in the job, since its own disk is discarded.
        type: text
        required: true
      - variable: k3s_version
        question_name: The version or channel to fetch
        question_description: Such as v1.34.3+k3s1, or stable.
        type: text
        required: true
      - variable: k3s_airgap_architectures
        question_name: Architectures
        question_description: Any of amd64, arm64 and arm, with commas between.
        type: text
        default: amd64
        required: true

# The other questions of `site` name hosts and data of one cluster, and the workflow's answers reach all its jobs.
awx_workflow_survey:
  - *upgrade
