---
minor_changes:
  - A new cluster's agents start as soon as its server serves its CA, and no longer wait for its Node.
