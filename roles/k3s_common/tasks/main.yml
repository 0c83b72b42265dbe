---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Apply
  ansible.builtin.include_tasks: apply.yml
  when: inventory_hostname in k3s_common_plan.busy

- name: Finish
  ansible.builtin.import_tasks: finish.yml
