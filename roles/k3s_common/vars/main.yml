---
# The variables of the add-ons that are switched on go to the plan, which checks them before any host is changed.
k3s_common_addon_names: >-
  {{ query('ansible.builtin.varnames',
  '^rancher_' if rancher_enabled | default(false) | bool else '^$',
  '^mic_identity_' if mic_identity_enabled | default(false) | bool else '^$',
  '^workload_identity_' if workload_identity_enabled | default(false) | bool else '^$') }}
k3s_common_addon_variables: >-
  {{ dict(k3s_common_addon_names | zip(query('ansible.builtin.vars', *k3s_common_addon_names))) }}
