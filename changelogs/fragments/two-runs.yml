---
bugfixes:
  - Two runs with different settings could both succeed and leave a mixture, if they changed different nodes. Now one fails.
