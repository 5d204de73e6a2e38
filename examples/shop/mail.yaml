# Neither mailer is idempotent, so Reach never sends a call to one twice.
- name: mail.send
  description: Send one email to one customer
  effect: write
  domain: mail
  example_queries:
    - email this customer about their order
    - write to the buyer and apologise for the delay
    - let her know by email that we have sorted it out
    - 给一位客户发邮件说明情况
    - 写邮件回复一位顾客
    - send an email to a customer
    - 发一封邮件通知这位买家
  not_for:
    - email all our subscribers about the sale
  input_schema:
    to: string
    subject: string
    body: string(optional)
  endpoint: { type: http, url: "http://127.0.0.1:9100/mail/send" }

- name: mail.campaign
  description: 向一批顾客群发营销邮件，例如促销活动、新品上市、节日问候和会员通知，可以按会员等级挑选收件人
  effect: write
  domain: mail
  tags: [broadcast]
  example_queries:
    - 给所有会员群发促销邮件
    - 通知全部老客户新品上架了
    - 发一期节日活动的推广邮件
    - send a newsletter to all our members
    - email every customer about the promotion
  not_for:
    - 给某一个客户回一封邮件
    - 发一封邮件通知这位买家
  input_schema:
    type: object
    properties:
      segment: { type: string, enum: [all, gold, new] }
      subject: { type: string }
    required: [segment, subject]
  cost_per_call: 2.50
  endpoint: { type: http, url: "http://127.0.0.1:9100/mail/campaign" }
