---
- name: Build and maintain the cluster
  ansible.builtin.import_playbook: playbooks/site.yml
