---
# One host of each cluster runs this. A cluster that was offline or not begun has no new file, and misses nothing.
- name: Report a kubeconfig that cannot be delivered
  ansible.builtin.fail:
    msg: The kubeconfig of {{ kubeconfig.cluster }} was not delivered. {{ kubeconfig_trouble }}
  when:
    - kubeconfig_trouble | length > 0
    - kubeconfig_copy is file or kubeconfig.problem | length > 0 or k3s_kubeconfig != kubeconfig_copy

- name: Deliver the kubeconfig
  become: false
  delegate_to: "{{ kubeconfig.host }}"
  when: kubeconfig_copy is file
  block:
    - name: Make its folder  # noqa: risky-file-permissions
      ansible.builtin.file:
        path: "{{ kubeconfig.path | dirname or '.' }}"
        state: directory
      when: not hostvars[kubeconfig.fetcher].k3s_kubeconfig_found.stat.exists

    - name: Copy it to the host that keeps it
      ansible.builtin.copy:
        src: "{{ kubeconfig_copy }}"
        dest: "{{ kubeconfig.path }}"
        mode: "0600"
        follow: true
        backup: true
      diff: false  # it would show the key

    - name: Publish where it is
      ansible.builtin.set_stats:
        data:
          k3s_kubeconfig_location: "{{ {kubeconfig.cluster: place} if k3s_kubeconfig_job.in_fleet else place }}"
        aggregate: "{{ k3s_kubeconfig_job.in_fleet }}"
      vars:
        place: "{{ kubeconfig.host }}:{{ kubeconfig.path }}"
