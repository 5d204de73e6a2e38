import type { Adapter } from "../adapters/adapter.js";
import { createAdapters } from "../adapters/adapters.js";
import { AttemptSender, type AttemptSenderParts } from "../calls/delivery/attempt-sender.js";
import { Dispatcher, type DispatcherParts } from "../calls/delivery/dispatcher.js";
import { Intake, type IntakeParts } from "../calls/intake/intake.js";
import type { Config } from "../config.js";
import { Peers, type PeersParts } from "../federation/peers.js";
import { SIGNAL } from "../stores/ledger/signals.js";
import type { CloseLater } from "./closers.js";

/** What takes a call from its acceptance to its provider. */
export interface CallDelivery {
  intake: Intake;
  dispatcher: Dispatcher;
  sender: AttemptSender;
  peers: Peers;
  adapters: Required<Adapter>;
}

export function startDelivery(
  parts: IntakeParts & DispatcherParts & AttemptSenderParts & PeersParts,
  federation: Config["federation"],
  ca: string | undefined,
  closeLater: CloseLater,
): CallDelivery {
  const { guard, credentials } = parts;
  const peers = new Peers(parts, federation, ca);
  const adapters = createAdapters({
    guard,
    credentials,
    ca,
    extra: { peer: peers.adapter },
    onListChanged: (...whose) => parts.ledger.signal(SIGNAL.ownListChanged(...whose)),
  });
  closeLater(() => adapters.close());
  const sender = new AttemptSender(parts, adapters);
  return { intake: new Intake(parts, sender), dispatcher: new Dispatcher(parts, sender), sender, peers, adapters };
}
