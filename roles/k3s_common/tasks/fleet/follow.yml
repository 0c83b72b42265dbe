---
- name: Verify that the cluster serves
  ansible.builtin.include_tasks: verify.yml
  when: "'verify' in query('keelson.k3s._run', 'follows')"

- name: Set up Rancher
  ansible.builtin.include_role:
    name: keelson.k3s.rancher
    apply:
      tags: [rancher]
  when:
    - "'rancher' in query('keelson.k3s._run', 'follows')"
    - ansible_run_tags | intersect(['all', 'rancher']) | length > 0
  tags: [rancher]

- name: Set up Azure pod identity
  ansible.builtin.include_role:
    name: keelson.k3s.mic_identity
    apply:
      tags: [identity]
  when:
    - "'mic_identity' in query('keelson.k3s._run', 'follows')"
    - ansible_run_tags | intersect(['all', 'identity']) | length > 0
  tags: [identity]

- name: Set up Azure Workload Identity
  ansible.builtin.include_role:
    name: keelson.k3s.workload_identity
    apply:
      tags: [identity]
  when:
    - "'workload_identity' in query('keelson.k3s._run', 'follows')"
    - ansible_run_tags | intersect(['all', 'identity']) | length > 0
  tags: [identity]
