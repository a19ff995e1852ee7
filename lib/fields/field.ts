// The fields of a body that arrives in pieces, found wherever a lenient origin might find them.

export interface Field {
  /** "header" and "query" are those of a request inside a batch. */
  place: "form" | "json" | "header" | "query";
  name: string;
  /** Decodes it. Undefined if it is no plain text. */
  value(): string | undefined;
  /** Whether more of the value may follow. The field is then reported again. */
  open: boolean;
}

export type OnField = (field: Field) => void;

/** Takes the next piece, one character a byte. False means that two parsers could find different fields in the body. */
export type FieldReader = (piece: string) => boolean;

/**
 * The most that a reader keeps between pieces. A longer value is reported as far as that.
 * @limit requests :: A part's head, in a multipart body that is searched for a credential :: {MAX_FIELD bytes} :: 400
 * `unreadable_body`
 */
export const MAX_FIELD = 8192;
