---
- name: Do the parts that the batch needs, unless a failure has stopped the roll
  vars:
    k3s_common_wave: "{{ k3s_common_batch.wave }}"
  block:
    - name: "{{ k3s_common_batch.title }}"
      ansible.builtin.include_tasks: parts/{{ k3s_common_part }}.yml
      loop: "{{ query('keelson.k3s._run', 'parts', k3s_common_batch.number) }}"
      loop_control:
        loop_var: k3s_common_part
  rescue:
    - name: Note the failure
      ansible.builtin.import_tasks: note_failure.yml
