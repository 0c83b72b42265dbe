---
breaking_changes:
  - >-
    ``site`` puts back a listed object, or an object of a listed chart, that was deleted or changed by hand, and ``status`` counts it
    as drift. To keep a change, put it in the inventory, or annotate the object with ``keelson.k3s/drift=ignore``. A deleted claim
    comes back only if ``k3s_delete_data`` names it.
minor_changes:
  - >-
    The plan names the objects and charts that change, and ``--diff`` shows their fields and values, without what may be secret.
  - >-
    ``status`` shows each node's newest known patch, its end of support and a pending reboot, also in its files and for fleets.
    ``k3s_status_fail_on`` takes ``outdated``.
