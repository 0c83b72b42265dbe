---
__rancher_names: "{{ query('ansible.builtin.varnames', '^rancher_(?!result$)') }}"
__rancher_variables: "{{ dict(__rancher_names | zip(query('ansible.builtin.vars', *__rancher_names))) }}"
