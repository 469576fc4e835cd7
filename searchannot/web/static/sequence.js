// A run of pictures to step through: one of the server's lists, a search's hits, or files that were dropped.

import { get } from "./api.js";
import { link } from "./routes.js";

export class Sequence {
  /** The one that the review steps through, and the place in it. */
  static open = null;
  /** The last one of dropped files, which no server's list can give back. */
  static dropped = null;
  place = 0;

  /** A card has a `name`, and an `id` or a `file`. `of` names the server's list that supplies more. */
  constructor(cards = [], of = null) {
    Object.assign(this, { cards, of, total: cards.length, next: of ? 0 : null, pending: 0 });
  }

  /** The one that an address stands for. After a reload only the server's lists can be had again. */
  static async at({ id, of, at }) {
    const place = Number(at) || 0;
    const fits = (sequence) => {
      const card = sequence?.cards[place];
      return card && (id ? card.id === id : card.file);
    };
    if (Sequence.open?.card?.file) Sequence.dropped = Sequence.open;
    let sequence = id ? Sequence.open : Sequence.dropped;
    if (!fits(sequence) && of) await (sequence = new Sequence([], of)).reach(place);
    if (fits(sequence)) sequence.place = place;
    else sequence = id ? new Sequence([{ id, name: id }]) : null;
    return (Sequence.open = sequence);
  }

  get card() {
    return this.cards[this.place];
  }

  linkTo(place) {
    const { id, file } = this.cards[place];
    return link("review", { ...(file ? {} : { id }), ...(this.of ? { of: this.of } : {}), at: place });
  }

  /** Load cards up to this place, as far as there are any yet. Calls take turns, so no page comes twice. */
  reach(place) {
    const load = async () => {
      while (this.next !== null && this.cards.length <= place) {
        const start = this.next;
        const count = Math.min(500, Math.max(48, place + 1 - this.cards.length));
        const { pictures, ...progress } = await get("pictures", { of: this.of, start, count });
        this.cards.push(...pictures);
        Object.assign(this, progress);
        if (this.next === null) this.total = this.cards.length;
        if (this.next === start) break;
      }
    };
    return (this.loading = Promise.resolve(this.loading).then(load, load));
  }
}
