---
node_certs_renew: false
node_certs_renew_before: ""
node_certs_fail_below: ""
node_certs_textfile: ""
