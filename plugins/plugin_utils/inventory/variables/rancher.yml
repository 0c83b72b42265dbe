---
# The role rancher.
each:
  scope: cluster
  read_by: [rancher]
variables:
  rancher_enabled:
    description: Makes this role part of site.yml. A play that names the role runs it regardless.
    form: flag
    default: false
    example: true
  rancher_timeout:
    description: The limit of each wait, in seconds or as in 15m.
    form: time
    default: 900
    example: 20m
  rancher_version:
    description: Rancher's whole version, such as 2.15.3. Needed unless it comes from an archive, or for an import.
    form: text
    default: ""
    example: 2.15.3
  rancher_features:
    description: Feature flags, as a mapping or as name=true,name=false.
    form: mapping or text
    default: {}
    example: {fleet: false}
  rancher_hostname:
    description: The DNS name at which Rancher is served.
    form: text
    default: ""
    example: rancher.example.org
  rancher_replicas:
    description: The number of Rancher pods. A negative number means one a node, up to that many.
    form: number
    default: 3
    example: 1
  rancher_bootstrap_password:
    description: The first password of admin. Rancher makes one if it is blank, and reads it only once.
    form: text
    default: ""
    secret: whole
    example: a long random text
  rancher_chart_repo:
    description: The repository of Rancher's chart.
    form: text
    default: https://releases.rancher.com/server-charts/stable
    example: https://charts.example.org/rancher
  rancher_chart_archive:
    description: Rancher's chart as a .tgz on the controller, in place of the repository.
    form: text
    default: ""
    example: /srv/charts/rancher-2.15.3.tgz
  rancher_registry:
    description: A registry that mirrors the images of Rancher and cert-manager.
    form: text
    default: ""
    example: registry.example.org:5000
  rancher_values:
    description: More values for Rancher's chart, as a mapping or YAML text. They win over the typed variables.
    form: mapping
    default: {}
    secret: parts
    example: {ingress: {ingressClassName: nginx}}
  rancher_adopt:
    description: Take over a Rancher that was installed in another way, replacing its values.
    form: flag
    default: false
    example: true
  rancher_tls_source:
    description: One of rancher, letsencrypt and secret. If blank, it follows from the other variables.
    form: text
    default: ""
    example: letsencrypt
  rancher_tls_certificate:
    description: The PEM certificate for the source secret, followed by any intermediates.
    form: text
    default: ""
    example: -----BEGIN CERTIFICATE-----...
  rancher_tls_key:
    description: The PEM key of that certificate.
    form: text
    default: ""
    secret: whole
    example: -----BEGIN ...
  rancher_private_ca:
    description: The PEM certificate of the private CA that issued it, for Rancher to hand to its agents.
    form: text
    default: ""
    example: -----BEGIN CERTIFICATE-----...
  rancher_additional_ca:
    description: PEM certificates of more CAs for Rancher to trust when it calls out.
    form: text
    default: ""
    example: -----BEGIN CERTIFICATE-----...
  rancher_no_cacerts:
    description: Whether Rancher publishes no CA. The chart derives this, so a value that disagrees is refused.
    form: flag
    default: ""
    example: true
  rancher_acme_email:
    description: The e-mail address for Let's Encrypt.
    form: text
    default: ""
    example: ops@example.org
  rancher_acme_domains:
    description: The names to ask Let's Encrypt for. The chart allows only the hostname.
    form: names
    default: []
    example: [rancher.example.org]
  rancher_cert_manager_version:
    description: If blank, the installed one stays, and a new install gets one that suits the cluster.
    form: text
    default: ""
    example: v1.18.2
  rancher_cert_manager_repo:
    description: The repository of cert-manager's chart.
    form: text
    default: https://charts.jetstack.io
    example: https://charts.example.org/jetstack
  rancher_cert_manager_archive:
    description: The chart of cert-manager as a .tgz on the controller, in place of the repository.
    form: text
    default: ""
    example: /srv/charts/cert-manager-v1.18.2.tgz
  rancher_cert_manager_values:
    description: More values for cert-manager's chart, as a mapping or YAML text.
    form: mapping
    default: {}
    secret: parts
    example: {replicaCount: 2}
  rancher_audit_level:
    description: 0 is off, 1 logs metadata and headers, 2 adds request bodies, and 3 response bodies.
    form: number
    default: 0
    example: 1
  rancher_audit_log_path:
    description: A folder on the nodes for the audit log. If blank, a sidecar prints it.
    form: text
    default: ""
    example: /var/log/rancher
  rancher_audit_log_maxage:
    description: The days for which to keep old audit logs.
    form: number
    default: 10
    example: 30
  rancher_audit_log_maxbackup:
    description: The number of old audit logs to keep.
    form: number
    default: 10
    example: 5
  rancher_audit_log_maxsize:
    description: The megabytes at which the audit log is rotated.
    form: number
    default: 100
    example: 500
  rancher_debug:
    description: Turns on Rancher's debug log.
    form: flag
    default: false
    example: true
  rancher_trace:
    description: Refused if true, since the chart has no such option.
    form: flag
    default: false
    example: false
  rancher_add_local:
    description: Either true or auto. Rancher does not start with false, so that is refused.
    form: text
    default: true
    example: auto
  rancher_bind_host:
    description: Refused if set, since the chart has no such option.
    form: text
    default: ""
    example: ""
  rancher_http_listen_port:
    description: Refused unless 80, at which the chart fixes it.
    form: number
    default: ""
    example: 80
  rancher_https_listen_port:
    description: The HTTPS port of an external Rancher, 8443 if blank. The chart fixes its own at 443.
    form: number
    default: ""
    example: 9443
  rancher_external_host:
    description: An inventory host on which Rancher already runs, outside the cluster. Nothing is installed.
    form: text
    default: ""
    example: rancher-1
  rancher_external_address:
    description: That Rancher's IP address. If blank, the default-route address of its host.
    form: text
    default: ""
    example: 192.0.2.30
  rancher_import_url:
    description: The URL of an existing Rancher to register the cluster with. Nothing is installed but its agent.
    form: text
    default: ""
    example: https://rancher.example.org
  rancher_import_token:
    description: An API token of that Rancher, as in token-abcde:SECRET.
    form: text
    default: ""
    secret: whole
    example: token-abcde:SECRET
  rancher_import_name:
    description: The cluster's name in that Rancher.
    form: text
    default: ""
    example: north
  rancher_import_ca:
    description: The PEM certificate of that Rancher's CA, if it is a private one.
    form: text
    default: ""
    example: -----BEGIN CERTIFICATE-----...
  rancher_import_validate_certs:
    description: Whether the controller verifies that Rancher's certificate.
    form: flag
    default: true
    example: false
