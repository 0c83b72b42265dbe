---
# site.yml for a controller whose disk is discarded after the job: each kubeconfig is kept on k3s_kubeconfig_host.
- name: Find the nodes
  ansible.builtin.import_playbook: ../playbooks/_nodes.yml

- name: Bring each kubeconfig from the host that keeps it
  hosts: "{{ query('keelson.k3s._inventory', 'hosts') }}"
  gather_facts: false
  vars: &of_the_cluster
    kubeconfig: "{{ lookup('keelson.k3s._awx', 'kubeconfig') }}"
    kubeconfig_copy: "{{ k3s_kubeconfig_folder.path }}/{{ kubeconfig.in_folder }}"
    kubeconfig_trouble: "{{ hostvars[kubeconfig.fetcher].k3s_kubeconfig_trouble | default('') }}"
  tasks:
    - name: Refuse a job of the workflow that must not run
      ansible.builtin.fail:
        msg: "{{ lookup('keelson.k3s._awx', 'obstacle') }} No host was changed by this job."
      run_once: true  # noqa: run-once[task]
      when: awx_shard is defined and lookup('keelson.k3s._awx', 'obstacle') | length > 0
      tags: [always]

    - name: Find where the kubeconfigs are kept
      ansible.builtin.set_fact:
        k3s_kubeconfig_job: "{{ lookup('keelson.k3s._awx', 'kubeconfigs') }}"
      run_once: true  # noqa: run-once[task]

    - name: Make a private folder for the job's copies
      ansible.builtin.tempfile:
        state: directory
        prefix: k3s-kubeconfig-
      delegate_to: localhost
      vars: &on_controller
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      run_once: true  # noqa: run-once[task]
      when: k3s_kubeconfig_job.kept
      register: k3s_kubeconfig_folder
      check_mode: false
      changed_when: false

    # Even a skipped task costs time on every host, so one does it for all wherever that comes to the same.
    - name: Have site.yml write there, and no kubeconfig where it would be lost
      ansible.builtin.set_fact:
        k3s_kubeconfig: "{{ kubeconfig_copy if kubeconfig.in_folder else kubeconfig.own }}"
      run_once: "{{ k3s_kubeconfig_job.alike }}"
      when: kubeconfig.in_folder | length > 0 or kubeconfig.own is string

    - name: Fetch the kubeconfig
      ansible.builtin.include_tasks: tasks/fetch_kubeconfig.yml
      run_once: "{{ k3s_kubeconfig_job.alike }}"
      when: kubeconfig.in_folder | length > 0 and inventory_hostname == kubeconfig.fetcher

    # A fleet's cluster goes on, and fails at the end. To fail now would spend the budget of failures, and stop others.
    - name: Stop the only cluster if that went wrong
      ansible.builtin.fail:
        msg: "{{ kubeconfig_trouble }}"
      run_once: true  # noqa: run-once[task]
      when: not k3s_kubeconfig_job.in_fleet and kubeconfig_trouble | length > 0

- name: Build and maintain the clusters
  ansible.builtin.import_playbook: ../playbooks/site.yml

- name: Deliver each kubeconfig to the host that keeps it
  hosts: "{{ query('keelson.k3s._inventory', 'hosts') }}"
  gather_facts: false
  vars: *of_the_cluster
  tasks:
    - name: Deliver the kubeconfig
      ansible.builtin.include_tasks: tasks/deliver_kubeconfig.yml
      run_once: "{{ k3s_kubeconfig_job.alike }}"
      when: kubeconfig.in_folder | length > 0 and inventory_hostname == kubeconfig.leader

    - name: Remove the job's copies
      ansible.builtin.file:
        path: "{{ k3s_kubeconfig_folder.path }}"
        state: absent
      delegate_to: localhost
      vars: *on_controller
      run_once: true  # noqa: run-once[task]
      when: k3s_kubeconfig_job.kept
      check_mode: false
      changed_when: false
      diff: false
