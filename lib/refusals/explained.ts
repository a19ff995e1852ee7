/** What each word means, and what to do about it. Both are Markdown for docs/reference/refusals.md. */
export type Explained = Record<string, [meaning: string, remedy: string]>;
