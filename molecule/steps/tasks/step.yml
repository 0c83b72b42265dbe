---
- name: Run the step {{ step }}
  ansible.builtin.command:
    argv: ["{{ ansible_playbook_python }}", -m, tests.lab.scenario, "{{ step }}"]
    chdir: "{{ playbook_dir }}/../.."
  register: outcome
  changed_when: "'site.yml made changes' in outcome.stdout"

- name: Show what was seen
  ansible.builtin.debug:
    msg: "{{ outcome.stdout }}"
