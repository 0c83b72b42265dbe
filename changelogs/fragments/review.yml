---
minor_changes:
  - "``k3s_plan_path`` writes the plan as JSON or Markdown, with its steps, batches, warnings, losses, diffs and a digest."
  - "``k3s_plan_expect`` refuses any plan but the one with that digest, before any change."
  - AWX - a job publishes its plan as the artifact ``k3s_plan``, and ``awx/configure.yml`` makes a workflow of check,
    approval and run.
