# Orders, parcels and refunds. Each entry is one tool: what it is for, what it takes, and where it runs.
# A read runs when the router is confident. A write runs by name, or by a wording that its owner or its caller confirmed.
- name: order.lookup
  description: Show what an order contains, what it cost and whether it has been paid
  effect: read
  domain: orders
  example_queries:
    - what did the customer buy in this order
    - show me the details of an order
    - has this order been paid for
    - how much was the order total
    - 查一下这张订单的详情
    - 这单买了哪些东西，付款了吗
    - look up an order by its number
    - pull up this order
    - 查询订单
    - 订单金额是多少
  not_for:
    - where is my package right now
    - call off this order
    - 商品还有多少库存
  input_schema:
    type: object
    properties:
      order_id: { type: string, pattern: "^SO\\d{6}$" }
    required: [order_id]
  aliases: { order_id: [order_no, 订单号] }
  idempotent: true
  endpoint: { type: http, url: "http://127.0.0.1:9100/orders/lookup" }

- name: order.cancel
  description: 取消一张还没有发货的订单
  effect: write
  domain: orders
  example_queries:
    - 这单我不要了
    - 下错单了，帮我撤掉
    - 把订单取消，别发货了
    - cancel my order
    - I changed my mind, stop this purchase before it ships
  not_for:
    - 货收到了，想把钱退回来
    - 看看订单里买了什么
    - 东西有质量问题，要求退款
  input_schema:
    type: object
    properties:
      order_id: { type: string, pattern: "^SO\\d{6}$" }
      reason: { type: string }
    required: [order_id]
  aliases: { order_id: [order_no, 订单号] }
  endpoint: { type: http, url: "http://127.0.0.1:9100/orders/cancel" }

- name: parcel.track
  description: 查询包裹的物流进度：现在到了哪里，预计哪天送到
  effect: read
  domain: orders
  example_queries:
    - 我的快递到哪儿了
    - 买的东西什么时候能送到
    - 物流好久没更新了
    - 包裹一直没到，帮我查查
    - track my package
    - when will the delivery arrive
    - the shipment is late, where has it got to
    - 下单好几天了，货还没送来
    - 查询物流
    - I ordered days ago and still have not received it
  not_for:
    - 看看订单里买了什么
    - 有什么值得买的
  input_schema:
    type: object
    properties:
      waybill_id: { type: string, pattern: "^WB\\d{8}$" }
    required: [waybill_id]
  aliases: { waybill_id: [tracking_no, 运单号] }
  forbidden_params: [is_admin]
  idempotent: true
  endpoint: { type: http, url: "http://127.0.0.1:9100/parcels/track" }

- name: refund.create
  description: Give a customer their money back for an order, in full or in part
  effect: write
  domain: orders
  example_queries:
    - refund this order
    - the item arrived broken and the buyer wants the money back
    - return part of the payment to the customer
    - 给这个订单办理退款
    - 商品有问题，把钱退给买家
    - 东西有质量问题，要求退款
  not_for:
    - call off an order that has not shipped
    - tell the customer that the refund has been paid
  input_schema:
    type: object
    properties:
      order_id: { type: string, pattern: "^SO\\d{6}$" }
      amount: { type: number, exclusiveMinimum: 0 }
    required: [order_id, amount]
  aliases: { order_id: [order_no, 订单号] }
  auth: { required: true, roles: [finance] }
  endpoint: { type: http, url: "http://127.0.0.1:9100/refunds" }
