global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: agent-reach
    static_configs:
      - targets: ["reach-a:7400", "reach-b:7400"]
  - job_name: reach-etcd
    static_configs:
      - targets: ["etcd:2379"]
