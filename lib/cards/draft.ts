// Keeps a card small without letting one field crowd out another.
import type { Card, Field, Section } from "./card.ts";
import type { CarriedFile } from "./files.ts";

/**
 * @limit approvals :: A value on a card :: {LABELLED.characters} characters with a label, {UNLABELLED.characters}
 * without; less on a very full card :: The start and the end are shown
 * @limit approvals :: Values on a card :: {LABELLED.fields} for a label, {UNLABELLED.fields} without one :: The rest
 * are counted
 */
const LABELLED = { fields: 100, characters: 100_000 };
const UNLABELLED = { fields: 200, characters: 2000 };
/** Past these totals, each label gets its first value only, and every value is kept short. */
const TOTAL = { fields: 500, characters: 200_000 };
const SHORT = 200;
const MAX_SECTIONS = 100;
const MAX_SQUEEZED = 2 ** 21;

/** A field with its place among the labelled ones, or among the others. */
export interface Entry extends Omit<Field, "cut" | "key"> {
  /** A function is called only if the field is kept. */
  key?: string | (() => string | undefined);
  rank?: number;
  /** A card only names it. */
  file?: CarriedFile;
}

type Ranked = Field & Pick<Entry, "rank">;

export type Add = (entry: Entry) => void;

/** Blank space would push what follows it out of view. */
function squeeze(text: string): string {
  if (text.length > MAX_SQUEEZED) return text;
  return text.replace(/\s{5,}/g, (run) =>
    run.length > 64 || run.split("\n").length > 5 ? ` [${run.length} blank characters] ` : run,
  );
}

function shorten(whole: string, limit: number): Pick<Field, "value" | "cut"> {
  const text = squeeze(whole);
  if (text.length <= limit) return { value: text };
  const [value, end] = [text.slice(0, limit * 0.75), text.slice(-limit * 0.25)];
  return { value, cut: { characters: text.length - value.length - end.length, end } };
}

export function brief(text: string): string {
  return text.length > SHORT ? `${text.slice(0, SHORT / 2)}…${text.slice(-SHORT / 2)}` : text;
}

export class Draft {
  readonly #sections: { title?: string; entries: Ranked[] }[] = [];
  readonly #notes = new Set<string>();
  #fields = 0;
  #characters = 0;
  #omitted = 0;

  /** Returns the function that adds to the new section. One with neither title nor fields is dropped. */
  section(title?: string): Add {
    const entries: Ranked[] = [];
    const open = this.#sections.length < MAX_SECTIONS;
    if (open) this.#sections.push({ title: title && brief(title), entries });
    else this.note(`Only the first ${MAX_SECTIONS} parts of the request are on this card.`);
    const counts = new Map<string | undefined, number>();
    return ({ label, key, value, rank }) => {
      const limits = label ? LABELLED : UNLABELLED;
      const count = counts.get(label) ?? 0;
      if (!open || (count > 0 && (count >= limits.fields || this.#fields >= TOTAL.fields))) {
        this.#omitted++;
        return;
      }
      const fitted = shorten(
        value,
        this.#characters < TOTAL.characters || (label && count === 0) ? limits.characters : SHORT,
      );
      const name = typeof key === "function" ? key() : key;
      entries.push({ label, key: name && brief(name), ...fitted, rank });
      counts.set(label, count + 1);
      this.#fields++;
      this.#characters += fitted.value.length;
    };
  }

  note(text: string): void {
    this.#notes.add(text);
  }

  /** For values that were not even counted. */
  gaveUp(note: string): void {
    this.#notes.add(note);
    this.#omitted++;
  }

  finish(): Card {
    const place = ({ label, rank = 0 }: Entry): number => (label ? rank : 2 ** 30 + rank);
    const sections = this.#sections.map(
      ({ title, entries }): Section => ({
        title,
        fields: entries.sort((one, other) => place(one) - place(other)).map(({ rank: _, ...field }) => field),
      }),
    );
    return {
      sections: sections.filter(({ title, fields }) => title || fields.length > 0),
      notes: [...this.#notes],
      omitted: this.#omitted,
    };
  }
}
