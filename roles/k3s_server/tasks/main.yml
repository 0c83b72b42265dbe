---
- name: Bring the servers to the inventory, one at a time
  ansible.builtin.include_role:
    name: keelson.k3s.k3s_common
    tasks_from: site.yml
  vars:
    k3s_common_role: server

- name: Store the result in k3s_server_result
  ansible.builtin.set_fact:
    k3s_server_result:
      kubeconfig: "{{ k3s_common_result.kubeconfig | default('') }}"
      summary: "{{ k3s_common_result.summary }}"
  run_once: true
