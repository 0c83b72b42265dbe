---
# With the earlier file in hand, site.yml can tell that nothing changed, and refuses to replace one that is not its own.
# One host of each cluster runs this. It notes what goes wrong, and stays in the run.
- name: Fetch the kubeconfig of an earlier job
  check_mode: false
  become: false
  ignore_unreachable: true
  block:
    - name: Check the host and the path
      ansible.builtin.fail:
        msg: "{{ kubeconfig.problem }}"
      when: kubeconfig.problem | length > 0

    - name: Check that no extra variable overrides the job's copy
      ansible.builtin.fail:
        msg: With k3s_kubeconfig_host, give the path as k3s_kubeconfig_host_path, and drop k3s_kubeconfig.
      when: k3s_kubeconfig != kubeconfig_copy

    - name: Look for the file
      ansible.builtin.stat:
        path: "{{ kubeconfig.path }}"
        follow: true
        get_mime: false
        get_attributes: false
      delegate_to: "{{ kubeconfig.host }}"
      register: k3s_kubeconfig_found

    # Where `become` is on, fetch reads the file through a module, whose reply -vvv would print.
    - name: Fetch the file
      ansible.builtin.fetch:
        src: "{{ kubeconfig.path }}"
        dest: "{{ kubeconfig_copy }}"
        flat: true
      delegate_to: "{{ kubeconfig.host }}"
      when: k3s_kubeconfig_found.stat.exists | default(false)
      register: k3s_kubeconfig_fetched
      changed_when: false
      no_log: true

    - name: Check that the host answered
      ansible.builtin.fail:
        msg: "{{ kubeconfig.host }}, which keeps the kubeconfig, is unreachable."
      when: k3s_kubeconfig_found is unreachable or k3s_kubeconfig_fetched is unreachable

    - name: Keep the copy private
      ansible.builtin.file:
        path: "{{ kubeconfig_copy }}"
        mode: "0600"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      when: k3s_kubeconfig_found.stat.exists
      changed_when: false
  rescue:
    - name: Note what went wrong
      ansible.builtin.set_fact:
        k3s_kubeconfig_trouble: "{{ ansible_failed_result.msg | default('The earlier file was not fetched.', true) }}"
