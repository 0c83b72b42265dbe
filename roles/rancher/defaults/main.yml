---
# Described in docs/rancher.md.
rancher_enabled: false
rancher_timeout: 900
rancher_version: ""
rancher_features: {}

# An install on this cluster
rancher_hostname: ""
rancher_replicas: 3
rancher_bootstrap_password: ""
rancher_chart_repo: https://releases.rancher.com/server-charts/stable
rancher_chart_archive: ""
rancher_registry: ""
rancher_values: {}
rancher_adopt: false

# Its certificate
rancher_tls_source: ""
rancher_tls_certificate: ""
rancher_tls_key: ""
rancher_private_ca: ""
rancher_additional_ca: ""
rancher_no_cacerts: ""
rancher_acme_email: ""
rancher_acme_domains: []
rancher_cert_manager_version: ""
rancher_cert_manager_repo: https://charts.jetstack.io
rancher_cert_manager_archive: ""
rancher_cert_manager_values: {}

# The server's options
rancher_audit_level: 0
rancher_audit_log_path: ""
rancher_audit_log_maxage: 10
rancher_audit_log_maxbackup: 10
rancher_audit_log_maxsize: 100
rancher_debug: false
rancher_trace: false
rancher_add_local: true
rancher_bind_host: ""
rancher_http_listen_port: ""
rancher_https_listen_port: ""

# A Rancher on an inventory host outside the cluster
rancher_external_host: ""
rancher_external_address: ""

# An import into an existing Rancher
rancher_import_url: ""
rancher_import_token: ""
rancher_import_name: ""
rancher_import_ca: ""
rancher_import_validate_certs: true
