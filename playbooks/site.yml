---
- name: Bring the k3s cluster to what the inventory says
  hosts: server:agent
  become: true
  gather_facts: false
  roles:
    - keelson.k3s.k3s_common
  tasks:
    - name: Set up the add-ons that are switched on
      ansible.builtin.include_role:
        name: keelson.k3s.{{ k3s_addon }}
      run_once: true
      loop: [rancher, mic_identity, workload_identity]
      loop_control:
        loop_var: k3s_addon
      when: lookup('ansible.builtin.vars', k3s_addon ~ '_enabled', default=false) | bool
