/** A request in an approver's terms. Each of its values is on the card, or counted in `omitted`. */
export interface Card {
  sections: Section[];
  /** The gate's own warnings. */
  notes: string[];
  /** How many values did not fit. They are in the whole request. */
  omitted: number;
}

/** The request as a whole, or one of its parts: a GraphQL field, a tool call. */
export interface Section {
  title?: string;
  /** Those with a label come first. */
  fields: Field[];
}

export interface Field {
  /** The catalog's or the gate's word for it, such as "Bcc". */
  label?: string;
  /** The request's own name for it, such as "attendees[0].email", wherever the label does not say all. */
  key?: string;
  value: string;
  /** Set if the value was too long: so many characters are left out after `value`, and then it ends with `end`. */
  cut?: { characters: number; end: string };
}

/** Whether the approver has to open the whole request to see everything. */
export function isPartial({ sections, omitted }: Card): boolean {
  return omitted > 0 || sections.some(({ fields }) => fields.some(({ cut }) => cut));
}
