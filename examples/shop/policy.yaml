# Who may do what. A change takes effect when it is applied; nobody needs a new token.
policy:
  roles:
    support: { scopes: ["order.*", "parcel.*", "stock.*", "product.*", "mail.*", "export.*", "report.*", "copy.*"] }
    finance: { scopes: ["refund.*"] }
  agents:
    shop-assistant:
      roles: [support]
    refund-clerk:
      roles: [support, finance]
      budget: { calls: 1000, per: month }
    finance-lead:
      approve: ["refund.*"]
    marketer:
      scopes: ["product.*", "copy.*", "mail.campaign"]
      budget: { cost: 20, per: day }
    analyst:
      scopes: ["export.*", "report.*"]
    copywriter:
      provide: ["copy.*"]
  aliases:
    customer_id: [customerId, 客户编号]
  # A mail about one person never goes to a mailing list.
  exclusions:
    - when_intent_has: [this customer, 这位, 这个客户]
      drop_tags: [broadcast]
  rules:
    - capability: refund.create
      require: params.amount <= 500 || 'manager' in caller.roles
      message: A refund above 500 needs a manager.
  # A person decides about the larger refunds.
  approvals:
    - capability: refund.create
      when: params.amount > 50
