// The shop's tools: an ordinary HTTP service that knows nothing of Reach. Run it with `node tools.mjs`.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const products = [
  { sku: "TEA-01", name: "Longjing green tea", price: 19, units: 140 },
  { sku: "POT-02", name: "Clay teapot", price: 62, units: 8 },
  { sku: "CUP-03", name: "Celadon cup", price: 11, units: 0 },
];
const customers = [
  { customer_id: "C1", email: "one@example.com", segment: "gold" },
  { customer_id: "C2", email: "two@example.com", segment: "new" },
];
const orders = [
  {
    order_id: "SO100001",
    customer_id: "C1",
    month: "2026-01",
    sku: "TEA-01",
    total: 38,
    refunded: 0,
    status: "shipped",
  },
  { order_id: "SO100002", customer_id: "C2", month: "2026-01", sku: "POT-02", total: 62, refunded: 0, status: "paid" },
  { order_id: "SO100003", customer_id: "C1", month: "2026-02", sku: "TEA-01", total: 57, refunded: 0, status: "paid" },
];
const parcels = [{ waybill_id: "WB20260001", order_id: "SO100001", location: "杭州转运中心", days_left: 1 }];
// Mail goes no further than this list.
const outbox = [];

function fail(status, message) {
  throw Object.assign(new Error(message), { status });
}

function find(rows, key, value) {
  return rows.find((row) => row[key] === value) ?? fail(404, `No ${key} ${value}`);
}

function toCsv(rows) {
  const lines = [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)];
  return { rows: rows.length, csv: lines.map((cells) => cells.join(",")).join("\n") };
}

const ordersOf = (month) => orders.filter((order) => !month || order.month === month);
const salesOf = (rows) => rows.reduce((sum, order) => sum + order.total - order.refunded, 0);

const tools = {
  "/orders/lookup": ({ order_id }) => find(orders, "order_id", order_id),
  "/orders/cancel": ({ order_id }) => {
    const order = find(orders, "order_id", order_id);
    if (order.status === "shipped") fail(409, `${order_id} has already shipped`);
    return Object.assign(order, { status: "cancelled" });
  },
  "/parcels/track": ({ waybill_id }) => find(parcels, "waybill_id", waybill_id),
  "/refunds": ({ order_id, amount }) => {
    const order = find(orders, "order_id", order_id);
    if (order.refunded + amount > order.total) fail(409, `${amount} is more than is left of ${order_id}`);
    order.refunded += amount;
    return { order_id, refunded: order.refunded };
  },
  "/stock/level": ({ sku }) => ({ sku, units: find(products, "sku", sku).units }),
  "/products/recommend": ({ customer_id, limit = 3 }) => {
    const bought = orders.filter((order) => order.customer_id === customer_id).map((order) => order.sku);
    return products.filter(({ sku, units }) => units > 0 && !bought.includes(sku)).slice(0, limit);
  },
  "/mail/send": (mail) => ({ message_number: outbox.push(mail) }),
  "/mail/campaign": ({ segment, subject }) => {
    const recipients = customers.filter((customer) => segment === "all" || customer.segment === segment);
    for (const { email } of recipients) outbox.push({ to: email, subject });
    return { recipients: recipients.length };
  },
  "/mail/outbox": () => outbox,
  "/exports/orders": ({ month }) => toCsv(ordersOf(month)),
  "/exports/customers": () => toCsv(customers),
  "/exports/products": () => toCsv(products),
  "/reports/sales": async ({ month }) => {
    await sleep(2000);
    const sold = ordersOf(month).filter((order) => order.status !== "cancelled");
    const sales = ({ sku }) => salesOf(sold.filter((order) => order.sku === sku));
    const [best] = products.toSorted((a, b) => sales(b) - sales(a));
    return { orders: sold.length, sales: salesOf(sold), best_seller: sold.length > 0 ? best.name : null };
  },
};

const server = createServer(async (request, response) => {
  const answer = (status, body) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  try {
    const tool = tools[request.url] ?? fail(404, `No tool at ${request.url}`);
    answer(200, await tool(request.method === "POST" ? await json(request) : {}));
  } catch (error) {
    answer(error.status ?? 400, { error: error.message });
  }
});
server.listen(Number(process.env.PORT ?? 9100), "127.0.0.1", () => {
  console.log(`The shop's tools are listening on http://127.0.0.1:${server.address().port}`);
});
