Machine:
  type: object
  required: [size]
  properties:
    size: { $ref: "#/Size" }
    spare: { $ref: "#/Machine" }
Size: { type: string, enum: [small, large] }
