name: payment.send
description: Send a payment to a payee
effect: write
input_schema:
  type: object
  properties: { payee: { type: string }, cents: { type: integer, minimum: 1 } }
  required: [payee, cents]
endpoint: { url: "http://127.0.0.1:9300/pay" }
check: { url: "http://127.0.0.1:9300/check" }
