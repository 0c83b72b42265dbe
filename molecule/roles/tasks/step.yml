---
- name: Run the step {{ step }}
  ansible.builtin.command:
    argv: ["{{ ansible_playbook_python }}", molecule/roles/stranger.py, "{{ step }}"]
    chdir: "{{ playbook_dir }}/../.."
  environment:
    PYTHONPATH: .:collections
  register: outcome
  changed_when: "'made changes' in outcome.stdout"

- name: Show what was seen
  ansible.builtin.debug:
    msg: "{{ outcome.stdout }}"
