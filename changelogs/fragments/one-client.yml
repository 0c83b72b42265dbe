minor_changes:
  - A node's errors from the Kubernetes API, DNS and TLS are worded as the controller's are, and never quote a Secret that was refused.
  - A wait for Rancher or an identity add-on also names an init container that does not start.
  - Every use of ``cryptography`` asks for version 42 or later, as ``requirements.txt`` does. A run that does not need it does not load it.
