---
- name: Deliver the kubeconfig
  run_once: true
  become: false
  delegate_to: "{{ k3s_kubeconfig_kept.host }}"
  when: k3s_kubeconfig is file
  block:
    - name: Make its folder  # noqa: risky-file-permissions
      ansible.builtin.file:
        path: "{{ k3s_kubeconfig_kept.path | dirname or '.' }}"
        state: directory
      when: not k3s_kubeconfig_found.stat.exists

    - name: Copy it to {{ k3s_kubeconfig_kept.host }}
      ansible.builtin.copy:
        src: "{{ k3s_kubeconfig }}"
        dest: "{{ k3s_kubeconfig_kept.path }}"
        mode: "0600"
        follow: true
        backup: true
      diff: false  # it would show the key

    - name: Publish where it is
      ansible.builtin.set_stats:
        data:
          k3s_kubeconfig_location: "{{ k3s_kubeconfig_kept.host }}:{{ k3s_kubeconfig_kept.path }}"
        aggregate: false

- name: Remove the job's copy
  ansible.builtin.file:
    path: "{{ k3s_kubeconfig_folder.path }}"
    state: absent
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  run_once: true
  check_mode: false
  changed_when: false
  diff: false
