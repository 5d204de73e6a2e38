# reach link --config examples/link/link.yaml
agent:
  name: ops-agent
capabilities:
  - name: text.echo
    description: Say a text back as it is
    effect: read
    input_schema:
      text: string
    endpoint: { type: command, argv: [printf, "%s", "{text}"] }

  - name: stock.level
    description: Count the units of an article in the warehouse
    input_schema:
      sku: string
    idempotent: true
    endpoint: { type: sql, url: "sqlite:stock.db", query: "select units from stock where sku = :sku" }
    # Out of rotation until there is a stock.db beside this file.
    health_check: { argv: [test, -s, stock.db] }
