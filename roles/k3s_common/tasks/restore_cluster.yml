---
- name: Verify the backup and its token
  keelson.k3s.workflow._stage:
    stage: restore.verify
  delegate_to: "{{ k3s_common_located.storage_host }}"
  run_once: true
  register: k3s_common_restore

- name: Bring back the volumes that have gone since the earlier run
  ansible.builtin.include_tasks: volumes/again.yml
  when: k3s_common_restore.hosts | length > 0
  run_once: "{{ not k3s_common_restore.hosts | default([]) }}"

- name: Bring up the first server with the backup's data
  ansible.builtin.include_tasks: restore_first.yml
  when: k3s_common_restore.stage != 'serving'

- name: Join the other nodes to it
  when: not ansible_check_mode
  block:
    - name: Survey, plan and apply
      ansible.builtin.import_tasks: site.yml
      vars:
        k3s_common_stats: k3s_restore

    - name: End the restore on the other servers
      keelson.k3s.workflow._stage:
        stage: restore.finish
        options:
          remaining: "{{ ansible_play_hosts }}"
          last: false

    - name: Say what the restore did not bring back
      keelson.k3s.workflow._stage:
        stage: restore.report
      run_once: true
      register: k3s_common_restored

    - name: Pin the volumes to their hosts
      ansible.builtin.include_tasks: volumes/pin.yml
      when: k3s_common_restored.hosts | length > 0
      run_once: "{{ not k3s_common_restored.hosts | default([]) }}"

    - name: Wait until DNS serves
      keelson.k3s.workflow._stage:
        stage: restore.wait_for_dns
      delegate_to: "{{ k3s_common_restored.server | default(inventory_hostname) }}"
      run_once: true
      register: k3s_common_dns

    - name: End the restore on the first server
      keelson.k3s.workflow._stage:
        stage: restore.finish
        options:
          remaining: "{{ ansible_play_hosts }}"
          last: true

    - name: Publish the restore's summary
      ansible.builtin.set_stats:
        data:
          k3s_restore: >-
            {{ k3s_common_restore.summary
               | combine({'nodes': k3s_common_result.summary, 'volumes': k3s_common_restored.volumes}) }}
        aggregate: false
      run_once: true

    - name: Report that DNS does not serve
      ansible.builtin.fail:
        msg: "{{ k3s_common_dns.failure }}"
      when: k3s_common_dns.failure is defined
      run_once: true
