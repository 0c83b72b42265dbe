---
minor_changes:
  - >-
    The callback ``keelson.k3s.brief`` shows the plan, a line for each node, each failure once, and the result last. It is on in the
    clone's ``ansible.cfg``. A script that reads Ansible's recap from there needs ``ANSIBLE_STDOUT_CALLBACK=default``.
  - In the last table, more than seven nodes or clusters that had nothing to do share their rows. The artifact still lists each.
  - A restore shows one plan, and ``remove_node`` shows its steps before it acts.
  - Steps begin with a verb, and the last table and the artifact's ``done`` tell them in the past tense.
bugfixes:
  - A healthy restart no longer says ``PLEG is not healthy``.
  - A restore no longer advises bringing back a server that only refuses the login.
