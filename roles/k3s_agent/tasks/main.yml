---
- name: Bring the agents to the inventory, in batches
  ansible.builtin.include_role:
    name: keelson.k3s.k3s_common
    tasks_from: site.yml
  vars:
    k3s_common_role: agent

- name: Store the result in k3s_agent_result
  ansible.builtin.set_fact:
    k3s_agent_result:
      summary: "{{ k3s_common_result.summary }}"
  run_once: true
