---
minor_changes:
  - A new cluster's agents start as soon as its server serves its CA, and no longer wait for its Node.
  - A node that joins counts as ready when its Node is, up to 10 seconds before its first Lease.
