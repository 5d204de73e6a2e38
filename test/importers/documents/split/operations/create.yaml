operationId: createMachine
parameters:
  - $ref: ../api.yaml#/components/parameters/region
requestBody:
  content:
    application/json:
      schema: { $ref: "../models/machine.yaml#/Machine" }
