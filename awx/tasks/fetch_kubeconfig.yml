---
# With the earlier file in hand, site.yml can tell that nothing changed, and refuses to replace one that is not its own.
- name: Fetch the kubeconfig of an earlier job
  run_once: true
  check_mode: false
  become: false
  block:
    - name: Check the host's name
      ansible.builtin.assert:
        that: kubeconfig_keeper in groups['all']
        fail_msg: k3s_kubeconfig_host is {{ kubeconfig_keeper }}, which is not in the inventory. Add it there.
        quiet: true

    - name: Make a private folder for the job's copy
      ansible.builtin.tempfile:
        state: directory
        prefix: k3s-kubeconfig-
      delegate_to: localhost
      vars: &on_controller
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: k3s_kubeconfig_folder
      changed_when: false

    - name: Have site.yml write there
      ansible.builtin.set_fact:
        k3s_kubeconfig: "{{ k3s_kubeconfig_folder.path }}/kubeconfig"
        k3s_kubeconfig_kept:
          host: "{{ kubeconfig_keeper }}"
          path: "{{ lookup('keelson.k3s._run', 'given', 'k3s_kubeconfig_host_path') or usual }}"
      vars:
        usual: ~/.kube/{{ lookup('keelson.k3s._run', 'given', 'k3s_cluster_name') or 'k3s' }}.kubeconfig

    - name: Check that no extra variable overrides it
      ansible.builtin.assert:
        that: k3s_kubeconfig == k3s_kubeconfig_folder.path ~ '/kubeconfig'
        fail_msg: With k3s_kubeconfig_host, give the path as k3s_kubeconfig_host_path, and drop k3s_kubeconfig.
        quiet: true

    - name: Look for the file
      ansible.builtin.stat:
        path: "{{ k3s_kubeconfig_kept.path }}"
        follow: true
        get_mime: false
        get_attributes: false
      delegate_to: "{{ kubeconfig_keeper }}"
      register: k3s_kubeconfig_found

    # Where `become` is on, fetch reads the file through a module, whose reply -vvv would print.
    - name: Fetch the file
      ansible.builtin.fetch:
        src: "{{ k3s_kubeconfig_kept.path }}"
        dest: "{{ k3s_kubeconfig }}"
        flat: true
      delegate_to: "{{ kubeconfig_keeper }}"
      when: k3s_kubeconfig_found.stat.exists
      changed_when: false
      no_log: true

    - name: Keep the copy private
      ansible.builtin.file:
        path: "{{ k3s_kubeconfig }}"
        mode: "0600"
      delegate_to: localhost
      vars: *on_controller
      when: k3s_kubeconfig_found.stat.exists
      changed_when: false
