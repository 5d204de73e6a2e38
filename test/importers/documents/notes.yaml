# Optional values, unions and files, as FastAPI and other OpenAPI 3.1 generators write them.
openapi: 3.1.0
info: { title: Notes, version: "1" }
paths:
  /notes:
    get:
      operationId: listNotes
      parameters:
        - { name: q, in: query, schema: { anyOf: [{ type: string }, { type: "null" }] } }
        - { name: ids, in: query, schema: { type: array, items: { type: integer } } }
    post:
      operationId: addNote
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                due: { type: [string, "null"], format: date-time }
                stars: { type: integer, exclusiveMinimum: 0 }
                part:
                  discriminator: { propertyName: type }
                  oneOf:
                    - { type: object, required: [type], properties: { type: { const: text }, text: { type: string } } }
                    - { type: object, required: [type], properties: { type: { const: list }, size: { type: number } } }
  /attachments:
    post:
      operationId: attach
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              required: [scan]
              properties:
                scan: { type: string, contentMediaType: application/pdf }
                title: { type: string }
    put:
      operationId: replace
      requestBody:
        content:
          image/*: {}
          text/markdown: { schema: { type: string } }
