---
minor_changes:
  - A host that cannot be used is named with the reason that SSH, sudo or Python gave, and the likely cure.
  - The last table says that a node was rolled back and serves.
bugfixes:
  - Under a callback that writes JSON, the tables and the lines of progress go to standard error, so that the output can be parsed.
