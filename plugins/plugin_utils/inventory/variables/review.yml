---
# A plan to review and approve.
each:
  scope: run
  read_by: [k3s_server, k3s_agent, node_certs]
variables:
  k3s_plan_path:
    description: Write the plan to this file on the controller, which ends in C(.json) or C(.md), or to several.
    form: list or text
    example: plan.md
  k3s_plan_expect:
    description: >-
      Refuse any plan but the one with this digest. V(artifact) takes it from an earlier job of an AWX workflow. An empty
      value is refused.
    form: text
    default: any
    defined: false
    example: a3f09c41d7be52680c1e9ab47d05f2c8
