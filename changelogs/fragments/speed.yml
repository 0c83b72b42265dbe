---
minor_changes:
  - >-
    A run with nothing to do is faster. A node compiles only the code that its survey needs, and the controller keeps the collection's
    bytecode in ``__pycache__`` folders where it can write them.
  - A roll includes only the tasks that a node needs, and so prints far fewer skips.
bugfixes:
  - Under Mitogen (``mitogen_linear``), every playbook failed with "module is missing interpreter line".
