// Save decisions one after another, and undo and redo them across pictures and reloads.

import { collection, post } from "./api.js";
import { counted, toast } from "./dom.js";

const MOST_STEPS = 100;
let [saving, unfinished] = [Promise.resolve(), 0];

/** Saves take turns, each worked out from the last one's result, so fast typing loses none. */
export function inTurn(job) {
  unfinished += 1;
  const turn = saving.then(job).catch((error) => toast(`Not saved. ${error.message}`, true));
  return (saving = turn.finally(() => (unfinished -= 1)));
}

addEventListener("beforeunload", (event) => unfinished > 0 && event.preventDefault());

export const saved = () => saving;

/** It fires "saved", whose detail is the pictures that have changed. */
export const events = new EventTarget();

const steps = (stack) => JSON.parse(sessionStorage.getItem(`${stack} ${collection.work}`) ?? "[]");

function keep(stack, list) {
  try {
    sessionStorage.setItem(`${stack} ${collection.work}`, JSON.stringify(list.slice(-MOST_STEPS)));
  } catch {
    if (list.length) keep(stack, list.slice(1)); // The storage is full, so the oldest goes.
  }
}

/** `stack` is "undo" or "redo". */
export const nextStep = (stack) => steps(stack).at(-1);

async function send(changes) {
  const { pictures, states } = await post("changes", { changes });
  // A change of ours is no reason to load everything again. One of somebody else's still is.
  if (collection.state === states[0]) collection.state = states[1];
  const [good, refused] = [pictures.filter(({ error }) => !error), pictures.filter(({ error }) => error)];
  const others = good.length ? ` That left out ${counted(refused.length, "picture")}.` : "";
  return { good, refusal: refused.length ? refused[0].error + others : null };
}

const announce = (pictures) => events.dispatchEvent(new CustomEvent("saved", { detail: pictures }));

/** Call it in a turn. `step` has a `label`, and the `address` and `keyword` that show it. Returns the pictures. */
export async function save(changes, step) {
  const { good, refusal } = await send(changes).catch((error) => {
    throw new Error(`${error.message} You had ${step.label}.`); // The curator may be on another picture by now.
  });
  const changed = good.filter(({ before, after }) => ["accepted", "rejected", "confirmed"].some((field) => JSON.stringify(before[field]) !== JSON.stringify(after[field])));
  if (changed.length) {
    keep("undo", [...steps("undo"), { ...step, changes: changed.map(({ id, before, after }) => ({ id, revert: [before, after] })) }]);
    keep("redo", []);
  }
  announce(good);
  if (refusal) throw new Error(refusal);
  return good;
}

/** Call it in a turn. Returns the step that was undone or redone, if there was one. */
export async function retrace(stack) {
  const [step, other] = [nextStep(stack), stack === "undo" ? "redo" : "undo"];
  if (!step) return toast(`Nothing to ${stack}.`);
  const { good, refusal } = await send(step.changes);
  keep(stack, steps(stack).slice(0, -1));
  const changes = step.changes.map(({ id, revert }) => ({ id, revert: revert.toReversed() }));
  if (good.length) keep(other, [...steps(other), { ...step, changes }]);
  announce(good);
  if (refusal) throw new Error(refusal);
  toast(`${stack === "undo" ? "Undone" : "Redone"}: ${step.label}`);
  return step;
}
