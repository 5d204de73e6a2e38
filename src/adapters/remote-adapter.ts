import type { Endpoint } from "../declarations/types.js";
import type { Delivery, DeliveryControl, Outcome } from "./adapter.js";
import type { Secret } from "./secret.js";

/** An adapter that sends a credential. `createAdapters` opens it first, and takes it out of the outcome after. */
export interface RemoteAdapter<E extends Endpoint = Endpoint> {
  deliver(endpoint: E, delivery: Delivery, control: DeliveryControl, secret: Secret): Promise<Outcome>;
  close(): Promise<void>;
}
