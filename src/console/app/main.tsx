import { CSPProvider } from "@base-ui/react/csp-provider";
import { Toast } from "@base-ui/react/toast";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { HashRouter } from "react-router";
import { App } from "./app";
import { queries } from "./lib/api";
import { session } from "./lib/session";
import { finishSignIn } from "./lib/sign-in";
import { toasts } from "./ui/actions";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/controls.css";
import "./styles/cards.css";
import "./styles/tables.css";
import "./styles/diagrams.css";

const finished = await finishSignIn();
if (finished) session.set(finished);
// A sign-in link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());

createRoot(document.getElementById("root") as HTMLElement).render(
  <CSPProvider disableStyleElements>
    <QueryClientProvider client={queries}>
      <Toast.Provider toastManager={toasts}>
        <HashRouter>
          <App />
        </HashRouter>
      </Toast.Provider>
    </QueryClientProvider>
  </CSPProvider>,
);
