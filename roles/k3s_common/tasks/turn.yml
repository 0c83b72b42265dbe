---
- name: Bring the node to the plan
  vars:
    k3s_common_turn: "{{ lookup('keelson.k3s._run', 'turn', k3s_common_wave, inventory_hostname) }}"
  block:
    - name: Prepare the turn
      ansible.builtin.import_tasks: chores.yml
      vars:
        k3s_common_phase: turn

    - name: Write the configuration
      keelson.k3s.k3s_server_config:
        config: "{{ k3s_common_turn.config }}"
        role: "{{ k3s_common_turn.profile.role }}"
        k3s_version: "{{ k3s_common_turn.version }}"
        waive: "{{ k3s_common_turn.waive }}"
      ignore_unreachable: true
      register: k3s_common_written

    - name: Stop if the host was lost
      ansible.builtin.fail:
        msg: "Unreachable: {{ k3s_common_written.msg }}"
      when: k3s_common_written is unreachable

    # Not a handler: a restart that an interrupted run still owes must happen too.
    - name: Run k3s with it
      keelson.k3s._service:
        wave: "{{ k3s_common_wave }}"

    - name: Complete the turn
      ansible.builtin.import_tasks: chores.yml
      vars:
        k3s_common_phase: ready
  rescue:
    - name: Note the failure
      keelson.k3s._failure:
        wave: "{{ k3s_common_wave }}"
        message: "{{ ansible_failed_result.msg }}"
