---
# The condition of a looped include is judged once for all its items, so it stands here.
- name: Take the next stage, if one is left
  ansible.builtin.include_tasks: rotate_keys_stage.yml
  when: not k3s_common_settled.done | default(false)
