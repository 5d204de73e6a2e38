# Each of these two is described in one language only. The model finds it from the other as well.
- name: stock.level
  description: How many units of a product are left in the warehouse
  effect: read
  domain: products
  example_queries:
    - is this item in stock
    - how many do we have left
    - check the inventory for a product
  not_for:
    - suggest something similar to buy
    - 订单金额是多少
  input_schema:
    sku: string
  idempotent: true
  endpoint: { type: http, url: "http://127.0.0.1:9100/stock/level" }

- name: product.recommend
  description: 根据顾客的历史订单和浏览记录，推荐他可能喜欢的商品
  effect: read
  domain: products
  example_queries:
    - 给我推荐几样东西
    - 这个顾客还可能想买什么
    - 有没有适合送人的礼物
  not_for:
    - 我的订单送到哪里了
    - 这件商品还有没有库存
    - what are our top selling items
    - 什么卖得最好
    - 这单买了哪些东西
  input_schema:
    customer_id: string
    limit: number(optional)
  cost_per_call: 0.05
  idempotent: true
  endpoint: { type: http, url: "http://127.0.0.1:9100/products/recommend" }
