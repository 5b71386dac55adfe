// The view is kept after the # of the page's address, so a reload keeps it and a link shares it.

import { batch, computed, effect, type Signal, signal } from "@preact/signals";
import { parseNumber } from "./numbers";
import type { Range } from "./picture";

/** Browsers limit how often a page may change its address. */
const WRITE_MS = 350;

/** Both have `undefined` for the default, which the address leaves out. */
interface Part {
  write: () => string | undefined;
  /** Throws where it cannot read the text. */
  read: (text: string | undefined) => void;
}

const parts = signal<[name: string, part: Part][]>([]);

/** The names of the address's parts that could not be read, and were left at their defaults. */
export const unread = signal<string[]>([]);

function restore(name: string, part: Part): void {
  try {
    part.read(new URLSearchParams(location.hash.slice(1)).get(name) ?? undefined);
  } catch {
    part.read(undefined);
    unread.value = [...unread.peek(), name];
  }
}

/** Parts are read in the order in which they are given. */
export function keep(name: string, part: Part): void {
  restore(name, part);
  parts.value = [...parts.peek(), [name, part]];
}

/** Nothing is the default. `read` throws where it cannot read the text. */
export function keptSignal<T>(
  name: string,
  read: (text: string) => T,
  write: (value: T) => string = String,
): Signal<T | undefined> {
  const kept = signal<T>();
  keep(name, {
    write: () => (kept.value === undefined ? undefined : write(kept.value)),
    read: (text) => (kept.value = text ? read(text) : undefined),
  });
  return kept;
}

export type Choice<T> = Signal<T> & { options: readonly T[] };

/** The first option is the default. */
export function choiceOf<T extends string>(options: readonly T[]): Choice<T> {
  return Object.assign(signal(options[0] as T), { options });
}

export function keptChoice<T extends string>(name: string, options: readonly T[]): Choice<T> {
  const choice = choiceOf(options);
  keep(name, {
    write: () => (choice.value === options[0] ? undefined : choice.value),
    read: (text = options[0]) => {
      if (!options.includes(text as T)) throw new Error("not an option");
      choice.value = text as T;
    },
  });
  return choice;
}

export function writeNumbers(numbers: number[]): string {
  return numbers
    .map((value) => Number(value.toPrecision(7)))
    .join()
    .replaceAll("+", "");
}

export function readNumbers(text: string, count: number): number[] {
  const numbers = text.split(",").map((one) => parseNumber(one));
  if (numbers.length !== count) throw new Error(`not ${count} numbers`);
  return numbers;
}

export function writeRange({ low, high }: Range): string {
  return writeNumbers([low, high]);
}

export function readRange(text: string): Range {
  const [low = 0, high = 1] = readNumbers(text, 2);
  if (low >= high) throw new Error("an empty range");
  return { low, high };
}

export const link = computed(() => {
  const written = parts.value.flatMap(([name, part]) => {
    const text = part.write();
    return text === undefined ? [] : [`${name}=${encodeURI(text)}`];
  });
  const page = location.origin + location.pathname + location.search;
  return written.length ? `${page}#${written.join("&")}` : page;
});

let writing = false;
effect(() => {
  if (link.value === location.href || writing) return;
  writing = true;
  setTimeout(() => {
    writing = false;
    history.replaceState(null, "", link.peek());
  }, WRITE_MS);
});

addEventListener("hashchange", () => {
  batch(() => {
    unread.value = [];
    for (const [name, part] of parts.peek()) restore(name, part);
  });
});
