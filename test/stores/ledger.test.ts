import { callsSuite } from "./ledger-calls.js";
import { questionsSuite } from "./ledger-questions.js";
import { recordsSuite } from "./ledger-records.js";
import { onBothDialects } from "./ledger-support.js";

onBothDialects((newStore) => {
  callsSuite(newStore);
  questionsSuite(newStore);
  recordsSuite(newStore);
});
