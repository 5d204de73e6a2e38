import { callsSuite } from "./ledger-calls.js";
import { recordsSuite } from "./ledger-records.js";
import { onBothDialects } from "./ledger-support.js";

onBothDialects((newStore) => {
  callsSuite(newStore);
  recordsSuite(newStore);
});
