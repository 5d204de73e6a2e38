# One document in several files.
openapi: 3.0.3
info: { title: Machines, version: "1" }
paths:
  /machines:
    post: { $ref: operations/create.yaml }
components:
  parameters:
    region: { name: region, in: query, schema: { type: string } }
