---
minor_changes:
  - >-
    ``site`` turns on ``secrets-encryption`` for several servers, on releases that can, and ``rotate_encryption_keys`` then makes the
    first key.
