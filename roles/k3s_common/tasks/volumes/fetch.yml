---
# Nothing has been stopped yet, so a failure on any host ends the run for all.
- name: Fetch the volumes
  any_errors_fatal: true
  block:
    - name: Check that the volumes fit
      keelson.k3s.workflow._stage:
        stage: restore.check_space
      when: inventory_hostname in k3s_common_takers

    - name: Open the volumes' repository
      keelson.k3s.workflow._stage:
        stage: restore.open_repository
        options:
          rights: [read]
      delegate_to: "{{ k3s_common_located.volumes_host }}"
      run_once: true
      when: not ansible_check_mode

    - name: Restore the volumes beside their folders
      keelson.k3s.workflow._stage:
        stage: restore.fetch_volumes
      when: inventory_hostname in k3s_common_takers and not ansible_check_mode

    - name: Close the volumes' repository
      keelson.k3s.workflow._stage:
        stage: restore.close_repository
      delegate_to: "{{ k3s_common_located.volumes_host }}"
      run_once: true
      when: not ansible_check_mode
