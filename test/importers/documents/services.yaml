# Patches, a token that is also a parameter, and forms, as Swagger 2.0 documents write them.
swagger: "2.0"
info: { title: Services, version: "1" }
securityDefinitions:
  login: { type: oauth2, flow: application, tokenUrl: "https://example.com/token", scopes: {} }
security: [{ login: [] }]
paths:
  /services/{name}:
    parameters:
      - { name: name, in: path, required: true, type: string }
    patch:
      operationId: patchService
      consumes: [application/json-patch+json, application/merge-patch+json, application/strategic-merge-patch+json]
      parameters:
        - { name: body, in: body, required: true, schema: { type: object } }
    put:
      operationId: putService
      consumes: ["*/*"]
      parameters:
        - name: body
          in: body
          schema: { type: object, properties: { port: { type: string, format: int-or-string } } }
  /messages:
    get:
      operationId: listMessages
      parameters:
        - { name: token, in: query, required: true, type: string, description: Authentication token. }
    post:
      operationId: postMessage
      parameters:
        - { name: token, in: formData, required: true, type: string, description: Authentication token. }
        - { name: text, in: formData, required: true, type: string }
        - { name: rooms, in: formData, type: array, collectionFormat: multi, items: { type: integer } }
  /devices:
    delete:
      operationId: removeDevice
      parameters:
        - { name: token, in: query, required: true, type: string, description: The push token of the device. }
