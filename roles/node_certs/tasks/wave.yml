---
- name: Renew the certificates of {{ node_certs_wave_hosts[:8] | join(', ') }}
  keelson.k3s._certs_renew:
    wave: "{{ node_certs_wave }}"
  when: inventory_hostname in node_certs_wave_hosts
