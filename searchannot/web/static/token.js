// Ask for the server's token, which it exchanges for a cookie.

import { request } from "./api.js";
import { $, fill, h, notice } from "./dom.js";

/** Call `load`, after asking for the token if the server wants one. */
export async function withToken(load) {
  try {
    return await load();
  } catch (error) {
    if (error.status !== 401) throw error;
  }
  await new Promise((resolve) => {
    const input = h("input", { type: "password", "aria-label": "Token", pattern: "\\s*[!-~]+\\s*", required: true });
    const problem = h("p.problem", { role: "alert" });
    const onsubmit = (event) => {
      event.preventDefault();
      request("api/session", { method: "POST", headers: { Authorization: `Bearer ${input.value.trim()}` } }).then(
        resolve,
        (error) => fill(problem, error.status === 401 ? "That is not this server's token." : error.message),
      );
    };
    const form = h("form.row", { onsubmit }, input, h("button.primary", {}, "Enter"));
    fill($("main"), notice("This server needs its token", h("p", {}, "Whoever started it chose one."), form, problem));
    input.focus();
  });
  return load();
}
