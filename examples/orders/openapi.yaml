openapi: 3.0.3
info: { title: Orders, version: "1" }
servers: [{ url: "http://127.0.0.1:9100" }]
paths:
  /orders:
    get:
      operationId: list
      summary: List the open orders
      responses: { "200": { description: The open orders } }
  /orders/{id}/cancel:
    post:
      operationId: cancel
      summary: Cancel an order
      parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
      responses: { "200": { description: The order is cancelled } }
  /orders/{id}/refund:
    post:
      operationId: refund
      summary: Refund an order
      parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
      responses: { "200": { description: The money is paid back } }
