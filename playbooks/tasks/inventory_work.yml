---
- name: Refuse an inventory that does not tell the nodes
  ansible.builtin.fail:
    msg: "{{ lookup('keelson.k3s._inventory', 'problem') }}"
  when: lookup('keelson.k3s._inventory', 'problem') | length > 0
  tags: [always]

# Without them a host's variables may mean something else. So one that is unreachable leaves the run, and one that
# fails stops the plan. Ansible rescues only the second.
- name: Gather facts
  tags: [always]
  block:
    - name: Gather the facts that the variables use
      ansible.builtin.setup:
      when: lookup('keelson.k3s._run', 'excuse_survey')
      # In a fleet its survey says so instead, and that is its cluster's trouble alone.
      ignore_unreachable: "{{ lookup('keelson.k3s._inventory', 'is_fleet') }}"
      register: k3s_common_facts
  rescue:
    - name: Stop the plan for a host that gave no facts
      ansible.builtin.fail:
        msg: The inventory uses facts, and this host gave none.
      when: lookup('keelson.k3s._run', 'expect_survey')

- name: Gather them from the servers outside this run # noqa: ignore-errors
  ansible.builtin.setup:
  delegate_to: "{{ item }}"
  delegate_facts: true
  run_once: true
  loop: >-
    {{ query('keelson.k3s._inventory', 'all_servers') | difference(ansible_play_hosts_all) | intersect(groups.all) }}
  ignore_errors: true
  ignore_unreachable: true
  tags: [always]
