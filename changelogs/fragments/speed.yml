---
minor_changes:
  - A run with nothing to do is faster, since a node compiles only the code that its survey needs, and only once.
bugfixes:
  - Under Mitogen (``mitogen_linear``), every playbook failed with "module is missing interpreter line".
