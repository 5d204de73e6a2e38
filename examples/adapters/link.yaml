# reach link --config examples/adapters/link.yaml
agent:
  name: plant-meter
capabilities:
  - name: meter.read
    description: Read registers from the plant's power meter
    idempotent: true
    timeout_ms: 2000
    input_schema:
      type: object
      properties:
        address: { type: integer, minimum: 0, maximum: 65535 }
        count: { type: integer, minimum: 1, maximum: 125 }
      required: [address, count]
    endpoint:
      type: module
      path: modbus.mjs
      options: { host: 127.0.0.1, port: 5020 }
