// There is one sidecar for each sandbox, so its memory counts for more than its speed.
import { setFlagsFromString } from "node:v8";

/** Call it before the sidecar's modules load: V8's compilers and a growing young generation take some 10 MiB. */
export function stayLean(): void {
  setFlagsFromString("--no-turbofan --no-maglev --no-sparkplug --semi-space-growth-factor=1");
}
