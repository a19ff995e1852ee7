import type { GateAccess } from "./containment.ts";
import type { View } from "./view.ts";

export interface Layout {
  view: View;
  folder: string;
  /** The private home, where it is kept. */
  home: string;
  /** An empty folder that lasts as long as the run. */
  scratch: string;
  gate: GateAccess;
  publish: number[];
}

export interface Launch {
  /** What goes before the program that is to be contained. */
  prefix: string[];
  /** Opened as descriptors 3 and up. On the next, the launcher may name the first process as `{"child-pid": …}`. */
  files: string[];
  env: { HOME: string; TMPDIR: string };
}

/** An operating system's means of containment. */
export interface Platform {
  /** Whether the sandbox has a loopback of its own. */
  ownNetwork: boolean;
  launch(layout: Layout): Launch;
  /** What to do when it fails to start. */
  advice: string;
}

export const WITHOUT = "To run the command with all your rights instead, add --no-sandbox.";
