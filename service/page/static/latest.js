// Replies from the service. Each is kept with the question that it answers, and is handed out only
// for that question, so a late or stale one can never show beside other inputs.

import { redraw } from "./dom.js";

const RETRY_MS = 2000;
const changes = new EventTarget();
const fileNumbers = new WeakMap();
let files = 0;

/** A question is any JSON value, and may hold files. */
const spelt = (question) =>
  JSON.stringify(question, (_, value) => {
    if (!(value instanceof File)) return value;
    if (!fileNumbers.has(value)) fileNumbers.set(value, ++files);
    return fileNumbers.get(value);
  });

/**
 * One request at a time: a new one ends the one before, and `leaving` ends them all.
 * A reply has `pending` and then `value` or `error`. Its `done` resolves when it has either.
 */
export class Latest {
  #leaving;
  #controller;
  #question;
  #reply = {};

  constructor(leaving) {
    this.#leaving = leaving;
  }

  /** The reply to `question`, which is empty unless that was the last one asked. */
  to(question) {
    return spelt(question) === this.#question ? this.#reply : {};
  }

  /** Calls `load(signal)`. The reply holds `value` meanwhile. */
  ask(question, load, value) {
    this.#controller?.abort();
    this.#controller = new AbortController();
    const signal = AbortSignal.any([this.#leaving, this.#controller.signal]);
    const reply = { pending: true, value, signal };
    const settle = async () => {
      try {
        reply.value = await load(signal);
      } catch (error) {
        reply.error = error;
      }
      reply.pending = false;
      redraw();
      return reply;
    };
    [this.#question, this.#reply] = [spelt(question), reply];
    reply.done = settle();
    redraw();
    return reply;
  }

  /** The reply to `question`, which is asked if it is new. A view calls this as it draws. */
  follow(question, load) {
    const reply = this.to(question);
    return reply.done ? reply : this.ask(question, load);
  }
}

/** For what others can change: it asks again after `pause(value)` ms, and after `modelsChanged`. */
export class Watched extends Latest {
  #pause;

  constructor(leaving, pause) {
    super(leaving);
    this.#pause = pause;
  }

  ask(question, load, value) {
    const reply = super.ask(question, load, value);
    const { signal } = reply;
    const again = () => signal.aborted || this.ask(question, load, reply.value);
    changes.addEventListener("change", again, { signal });
    reply.done.then(({ value, error }) => {
      if (signal.aborted || error?.status < 500) return;
      const pause = error ? RETRY_MS : this.#pause(value);
      if (pause) setTimeout(() => document.hidden || again(), pause);
    });
    return reply;
  }
}

export const modelsChanged = () => changes.dispatchEvent(new Event("change"));

addEventListener("focus", modelsChanged);
document.addEventListener("visibilitychange", () => document.hidden || modelsChanged());
