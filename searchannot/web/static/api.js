// Talk to the server.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Refusal("The server does not answer. Is searchannot serve still running?", 0);
  });
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refusal(reply.error ?? `The server failed (${response.status}).`, response.status);
  return reply;
}

const address = (route, query = {}) => `api/${route}?${new URLSearchParams(query)}`;

export const get = (route, query) => request(address(route, query));

export const post = (route, body) =>
  request(address(route), { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const imageAddress = (id, side) => address("image", { id, side });

/** What /api/collection last said. */
export const collection = {};

/** Post about a card's picture. A file is uploaded first, and again if the server has let it go. */
export async function postAbout(card, route, body) {
  try {
    if (card.id) return await post(route, { id: card.id, ...body });
  } catch (error) {
    if (error.status !== 404 || !card.file) throw error;
  }
  if (card.file.size > collection.upload_bytes) {
    throw new Refusal(`It is over the limit of ${collection.upload_bytes >> 20} MB; --upload-limit sets that.`, 413);
  }
  card.id = (await request(address("uploads", { name: card.file.name }), { method: "POST", body: card.file })).id;
  return post(route, { id: card.id, ...body });
}
