# What Link offers on behalf of the agent beside it. A capability with no endpoint goes to --forward.
agent:
  name: report-agent
capabilities:
  - name: report.weekly
    description: Write the weekly operations report
    timeout_ms: 600000
