---
- name: "{{ k3s_common_title }}"
  keelson.k3s.workflow._stage:
    stage: remove_node.move
    options:
      do: "{{ k3s_common_turn.do }}"
      route: "{{ k3s_common_turn.route }}"
  delegate_to: "{{ k3s_common_turn['on'] }}"
  run_once: true
  loop: "{{ k3s_common_turns }}"
  loop_control:
    loop_var: k3s_common_turn
    label: "{{ k3s_common_turn.do | replace('_', ' ') }}"
