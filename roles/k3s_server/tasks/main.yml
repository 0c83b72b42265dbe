---
- name: Survey, plan and apply
  ansible.builtin.import_role:
    name: keelson.k3s.k3s_common
  vars:
    k3s_common_role: server
