/** The database could not be reached, or did not answer. */
export class DatabaseDown extends Error {
  /** Whether the statement may have reached it, and so may have been carried out. */
  sent = true;
}
