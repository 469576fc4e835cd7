// Talk to the server.

import { parameters } from "./address.js";
import { askForToken, signedIn } from "./token.js";

class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** If the server wants its token, as it does after a restart, the request waits for that and is sent again. */
export async function respond(url, options) {
  await signedIn;
  const response = await fetch(url, options).catch(() => {
    throw new Refusal("The server does not answer. Is searchannot serve still running?", 0);
  });
  if (response.status === 401) return askForToken().then(() => respond(url, options));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Refusal(error ?? `The server failed (${response.status}).`, response.status);
}

export const request = async (url, options) => (await respond(url, options)).json();

export const urlOf = (route, query) => `api/${route}?${parameters(query)}`;

export const get = (route, query) => request(urlOf(route, query));

export const post = (route, body) =>
  request(urlOf(route), { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/** The id that names a card's picture by its identity, and so can never come to name another. */
export const idOf = (card) => `picture:${card.identity}`;

/** What /api/collection last said. */
export const collection = {};
