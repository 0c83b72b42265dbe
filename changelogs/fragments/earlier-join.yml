---
minor_changes:
  - The agents of a new cluster join up to ten seconds sooner.
