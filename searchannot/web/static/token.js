// Give the server its token, from the printed address or from the user. It answers with a cookie.

import { fill, h } from "./dom.js";

const exchange = (token) => fetch("api/session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });

async function takeFromAddress() {
  const token = new URLSearchParams(location.search).get("token");
  if (!token) return;
  history.replaceState(history.state, "", location.pathname + location.hash);
  await exchange(token).catch(() => {}); // The first request then says what is wrong.
}

export const signedIn = takeFromAddress();
let asking = null;

/** Resolves once the server has taken a token. Requests that are refused meanwhile share the one question. */
export function askForToken() {
  return (asking ??= new Promise((resolve) => {
    const input = h("input", { type: "password", "aria-label": "Token", pattern: "\\s*[!-~]+\\s*", required: true });
    const problem = h("p.problem", { role: "alert" });
    const onsubmit = async (event) => {
      event.preventDefault();
      const given = input.value.trim();
      const response = await exchange(new URLSearchParams(given.split(/[?#]/)[1]).get("token") ?? given).catch(() => null);
      if (!response?.ok) return fill(problem, response ? "That is not this server's token." : "The server does not answer.");
      dialog.remove();
      resolve((asking = null));
    };
    const dialog = h(
      "dialog",
      { onclose: () => dialog.isConnected && dialog.showModal() },
      h("h2", {}, "This server needs its token"),
      h("p.faint", {}, "Paste the address that searchannot serve printed when it started, or the token at its end."),
      h("form.row", { onsubmit }, input, h("button.primary", {}, "Enter")),
      problem,
    );
    document.body.append(dialog);
    dialog.showModal();
  }));
}
