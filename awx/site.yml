---
# site.yml for a controller whose disk is discarded after the job: the kubeconfig is kept on k3s_kubeconfig_host.
- name: Find the nodes
  ansible.builtin.import_playbook: ../playbooks/_nodes.yml

- name: Bring the kubeconfig from the host that keeps it
  hosts: "{{ query('keelson.k3s._inventory', 'hosts') }}"
  gather_facts: false
  any_errors_fatal: true
  vars:
    kubeconfig_keeper: "{{ lookup('keelson.k3s._run', 'given', 'k3s_kubeconfig_host') }}"
  tasks:
    - name: Write no kubeconfig where it would be lost
      ansible.builtin.set_fact:
        k3s_kubeconfig: "{{ lookup('keelson.k3s._run', 'given', 'k3s_kubeconfig') }}"
      run_once: true  # noqa: run-once[task]

    - name: Fetch it
      ansible.builtin.include_tasks: tasks/fetch_kubeconfig.yml
      run_once: true  # noqa: run-once[task]
      when: kubeconfig_keeper | length > 0

- name: Build and maintain the cluster
  ansible.builtin.import_playbook: ../playbooks/site.yml

- name: Deliver the kubeconfig to the host that keeps it
  hosts: "{{ query('keelson.k3s._inventory', 'hosts') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Deliver it
      ansible.builtin.include_tasks: tasks/deliver_kubeconfig.yml
      run_once: true  # noqa: run-once[task]
      when: k3s_kubeconfig_kept is defined
