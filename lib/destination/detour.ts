/** A --connect-to rule. An absent `host` or `port` matches any; an absent `toHost` or `toPort` changes nothing. */
export interface Detour {
  host?: string;
  port?: number;
  toHost?: string;
  toPort?: number;
}
