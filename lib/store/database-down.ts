/** The database could not be reached, or did not answer. */
export class DatabaseDown extends Error {
  /** Whether the statement may have reached it, and so may have been carried out. */
  sent = true;
}

/** The built-in database has no room to write. It goes on by itself when there is. */
export class DiskFull extends DatabaseDown {
  constructor() {
    super("The disk of the state folder is full. Free some room; Tidegate then goes on by itself.");
  }
}
