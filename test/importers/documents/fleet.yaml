# Forms, files, class hierarchies and parameters, as OpenAPI 3.0 documents write them.
openapi: 3.0.3
info: { title: Fleet, version: "1" }
paths:
  /payments:
    post:
      operationId: pay
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              properties:
                methods: { type: array, items: { type: string } }
                codes: { type: array, items: { type: integer } }
                note: { type: string, nullable: true }
                metadata: { type: object, additionalProperties: { type: string } }
            encoding:
              methods: { style: deepObject, explode: true }
              metadata: { style: deepObject, explode: true }
  /vehicles:
    post:
      operationId: addVehicle
      requestBody:
        content:
          application/json: { schema: { $ref: "#/components/schemas/Vehicle" } }
  /convoys:
    post:
      operationId: addConvoy
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                lead: { $ref: "#/components/schemas/Vehicle" }
                driver: { $ref: "#/components/schemas/Person" }
  /vehicles/{id}/labels:
    post:
      operationId: addLabels
      parameters:
        - { name: id, in: path, required: true, schema: { type: integer } }
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
                - { type: object, properties: { labels: { type: array, items: { type: string } } } }
                - { type: array, items: { type: string } }
  /alerts/{number}:
    get:
      operationId: getAlert
      parameters:
        - { name: number, in: path, required: true, schema: { $ref: "#/components/schemas/AlertNumber" } }
        - { name: since, in: query, schema: { $ref: "#/components/schemas/AlertNumber" } }
        - {
            name: tags,
            in: query,
            style: pipeDelimited,
            explode: false,
            schema: { type: array, items: { type: string } },
          }
        - { name: User-Agent, in: header, schema: { type: string } }
        - { name: theme, in: cookie, schema: { type: string } }
  /trips:
    get:
      operationId: listTrips
      parameters:
        - name: pageable
          in: query
          schema:
            type: object
            properties:
              page: { type: integer, minimum: 1 }
              sort: { type: array, items: { type: string } }
  /photos:
    post:
      operationId: addPhoto
      requestBody:
        content:
          application/json: { schema: { $ref: "#/components/schemas/Photo" } }
          multipart/form-data:
            schema: { $ref: "#/components/schemas/Photo" }
            encoding:
              image: { contentType: "image/png, image/jpeg" }
              place: { contentType: application/json }
    put:
      operationId: putPhoto
      requestBody:
        content:
          image/png: { schema: { type: string, format: binary } }
          image/jpeg: { schema: { type: string, format: binary } }
components:
  schemas:
    AlertNumber: { type: integer, readOnly: true }
    Photo:
      type: object
      required: [image]
      properties:
        image: { type: string, format: binary }
        thumbnails: { type: array, items: { type: string, format: binary } }
        place: { type: object, properties: { city: { type: string } } }
        caption: { type: string }
    # Closed at each level, as .NET's generators write them.
    Vehicle:
      type: object
      additionalProperties: false
      required: [kind]
      properties:
        id: { type: string, readOnly: true }
        kind: { type: string }
      discriminator:
        propertyName: kind
        mapping: { van: "#/components/schemas/Van" }
    Van:
      allOf:
        - $ref: "#/components/schemas/Vehicle"
        - type: object
          additionalProperties: false
          required: [load_kg]
          properties:
            load_kg: { type: integer }
            tows: { $ref: "#/components/schemas/Vehicle" }
    Bike:
      allOf:
        - $ref: "#/components/schemas/Vehicle"
        - { type: object, properties: { gears: { type: integer } } }
    # The base lists its heirs and each heir names its base, as Java's generators write them.
    Person:
      type: object
      properties: { role: { type: string } }
      discriminator: { propertyName: role }
      oneOf:
        - $ref: "#/components/schemas/Driver"
    Driver:
      allOf:
        - $ref: "#/components/schemas/Person"
        - { type: object, required: [licence], properties: { licence: { type: string } } }
