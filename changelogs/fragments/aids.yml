---
minor_changes:
  - A node that has lost ``flannel.1`` is drift. ``status`` shows it, and ``site`` restarts k3s there.
  - A failed upgrade, and the refusal to go back, name the ways out that lose nothing, and then the snapshot.
  - The forecast of drains names a pod under two disruption budgets, and a crashing pod that its budget holds.
  - A drain names the finalizer that keeps a pod.
bugfixes:
  - A webhook or a quota that refuses the spare CoreDNS or the probe Service is a warning, and no longer stops a roll.
  - The spare CoreDNS no longer keeps a new release's CoreDNS from the only node that may run it.
  - A drain waits for a pod whose namespace is being deleted, and evicts the other pods while one has two budgets.
  - The last table shows the new version of a node that failed after it got the new binary.
  - The run that mends the failed upgrade of an only server also uncordons it, and ends the spare CoreDNS.
