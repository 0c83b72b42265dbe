---
- name: Read the certificates
  keelson.k3s._certs_look:
    servers: "{{ node_certs_servers }}"
    renew: "{{ node_certs_renew }}"
    renew_before: "{{ node_certs_renew_before }}"
  register: node_certs_look

- name: Look at the servers outside this run
  keelson.k3s._certs_look:
    servers: "{{ node_certs_servers }}"
    renew: true
  delegate_to: "{{ node_certs_outsider }}"
  run_once: true
  loop: "{{ node_certs_look.servers | difference(ansible_play_batch) }}"
  loop_control:
    loop_var: node_certs_outsider

- name: Plan the renewal
  keelson.k3s._certs_plan:
    selected: "{{ ansible_play_batch }}"
    options: "{{ node_certs_options }}"
  run_once: true
  register: node_certs_plan

# Every busy host passes through every wave, which is what keeps the waves in order without `serial`.
- name: Go through the waves
  ansible.builtin.include_tasks: wave.yml
  when: inventory_hostname in node_certs_plan.busy
  loop: "{{ node_certs_plan.waves }}"
  loop_control:
    loop_var: node_certs_wave_hosts
    index_var: node_certs_wave

- name: Report
  keelson.k3s._certs_finish:
    selected: "{{ ansible_play_batch }}"
    options: "{{ node_certs_options }}"
  run_once: true
  register: node_certs_result

- name: Publish the report
  ansible.builtin.set_stats:
    data:
      k3s_certs: "{{ node_certs_result.report }}"
    aggregate: false
  run_once: true

- name: Fail the hosts that could not be read or renewed, or are below the threshold
  ansible.builtin.fail:
    msg: "{{ node_certs_result.failures[inventory_hostname] }}"
  when: inventory_hostname in node_certs_result.failures
