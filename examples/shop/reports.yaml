# The three exports are alike on purpose: a request that does not say what to export gets a question back.
- name: export.orders
  description: Export the orders as a spreadsheet file
  effect: read
  domain: reports
  example_queries:
    - download all orders as CSV
    - 把订单导出成表格
    - save the order records to Excel
    - 下载订单明细文件
    - export the orders of a given month
    - 导出某个月的订单
    - 导出订单列表
  not_for:
    - 把客户名单导出成表格
    - 下载顾客资料文件
    - download all customers as CSV
    - 把商品目录导出成表格
    - 导出产品列表
    - download all products as CSV
  input_schema:
    month: string(optional)
  idempotent: true
  endpoint: { type: http, url: "http://127.0.0.1:9100/exports/orders" }

- name: export.customers
  description: Export the customer list as a spreadsheet file
  effect: read
  domain: reports
  example_queries:
    - download all customers as CSV
    - 把客户名单导出成表格
    - save the customer records to Excel
    - 下载顾客资料文件
    - export the customers of a given month
    - 导出某个月的客户
    - 导出客户列表
  not_for:
    - 把订单导出成表格
    - 下载订单明细文件
    - download all orders as CSV
    - 把商品目录导出成表格
    - 导出产品列表
    - download all products as CSV
  input_schema:
    month: string(optional)
  idempotent: true
  endpoint: { type: http, url: "http://127.0.0.1:9100/exports/customers" }

- name: export.products
  description: Export the product catalogue as a spreadsheet file
  effect: read
  domain: reports
  example_queries:
    - download all products as CSV
    - 把商品目录导出成表格
    - save the product list to Excel
    - 下载商品清单文件
    - export the products of a given month
    - 导出某个月的商品
    - 导出产品列表
  not_for:
    - 把订单导出成表格
    - 下载订单明细文件
    - download all orders as CSV
    - 把客户名单导出成表格
    - 下载顾客资料文件
    - download all customers as CSV
  input_schema:
    month: string(optional)
  idempotent: true
  endpoint: { type: http, url: "http://127.0.0.1:9100/exports/products" }

- name: report.sales
  description: 生成销售分析报告：销售额、订单数和最畅销的商品
  effect: read
  domain: reports
  example_queries:
    - 上个月卖得怎么样
    - 出一份销售月报
    - 这个月营业额是多少，什么卖得最好
    - how were sales last month
    - give me a report on revenue and best sellers
    - what are our top selling items
    - 看一下销量排行和销售情况
  not_for:
    - 把订单导出成表格
    - 导出某个月的订单
  input_schema:
    month: string(optional)
  # It takes a few seconds, so it has a timeout of its own.
  timeout_ms: 30000
  idempotent: true
  endpoint: { type: http, url: "http://127.0.0.1:9100/reports/sales" }
