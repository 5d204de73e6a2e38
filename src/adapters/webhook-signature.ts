import { Webhook } from "standardwebhooks";

/** The headers of Standard Webhooks for a JSON body, with one signature for each secret. */
export function signedWebhookHeaders(id: string, body: string, secrets: string[]): Record<string, string> {
  const now = new Date();
  return {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": secrets.map((secret) => new Webhook(secret).sign(id, now, body)).join(" "),
  };
}
