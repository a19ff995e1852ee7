// Containment on macOS: a Seatbelt profile, in which the last rule that matches decides. There are no namespaces, so the
// loopback is the user's own, and the command gets only the gate's ports on it and those that are published.
import { dirname } from "node:path";
import { follow } from "../paths.ts";
import type { Layout, Platform } from "./platform.ts";
import type { Entry } from "./view.ts";

const TIOCSTI = "#x80017472";
/** Users and groups, logging, notifications and the check of a certificate. Not the keychain, DNS or Launch Services. */
const SERVICES = ["system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "system.logger", "logd"]
  .concat(["system.notification_center", "bsd.dirhelper", "trustd.agent"])
  .map((name) => `(global-name "com.apple.${name}")`);
const DEVICES = ["null", "zero", "random", "urandom", "tty", "ptmx", "dtracehelper"].map(
  (name) => `(literal "/dev/${name}")`,
);
const SYSCTLS = ["hw.", "machdep.cpu.", "vm.", "sysctl.", "net.routetable.", "kern.os", "kern.max", "kern.version"]
  .concat(["kern.hostname", "kern.argmax", "kern.boottime", "kern.ngroups", "kern.usrstack", "kern.secure_kernel"])
  .map((name) => `(sysctl-name-prefix "${name}")`);

const BASE = `(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read ${SYSCTLS.join(" ")})
(allow mach-lookup ${SERVICES.join(" ")})
(allow ipc-posix-sem pseudo-tty)
(allow file-read-metadata)
(allow file-read* (literal "/"))
(allow file-read* file-write* file-ioctl ${DEVICES.join(" ")} (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(deny file-ioctl (ioctl-command ${TIOCSTI}))`;

const quoted = (path: string): string => `"${path.replace(/["\\]/g, "\\$&")}"`;

/** A file's text cannot be replaced here, so one that may hold a token is hidden. */
function fileRules({ path, access, text }: Entry): string[] {
  const under = `(subpath ${quoted(path)})`;
  if (access === "hidden" || text !== undefined) return [`(deny file-read-data file-write* ${under})`];
  const reading = `(allow file-read* file-read-data file-map-executable ${under})`;
  return [reading, `(${access === "write" ? "allow" : "deny"} file-write* ${under})`];
}

export function seatbeltProfile({ view, home, scratch, gate, publish }: Layout): string {
  const own = [home, scratch].map((path) => follow(path).real);
  const entries: Entry[] = [
    ...view.entries(),
    { path: follow(gate.trustFolder).real, access: "read" },
    ...own.map((path): Entry => ({ path, access: "write" })),
  ];
  const fixed = new Set(entries.flatMap(({ path }) => [path, dirname(path)]));
  return [
    BASE,
    ...entries.flatMap(fileRules),
    ...[...fixed].map((path) => `(deny file-write-unlink (literal ${quoted(path)}))`),
    "(allow system-socket (socket-domain AF_UNIX))",
    ...own.map((path) => `(allow network-bind network-inbound network-outbound (subpath ${quoted(path)}))`),
    ...[gate.proxy.port, ...publish].map((port) => `(allow network-outbound (remote tcp "localhost:${port}"))`),
    ...publish.map((port) => `(allow network-bind network-inbound (local tcp "localhost:${port}"))`),
  ].join("\n");
}

export const SEATBELT: Platform = {
  ownNetwork: false,
  launch: (layout) => ({
    prefix: ["/usr/bin/sandbox-exec", "-p", seatbeltProfile(layout)],
    files: [],
    env: { HOME: layout.home, TMPDIR: layout.scratch },
  }),
  advice: "It needs /usr/bin/sandbox-exec, which does not work inside another sandbox.",
};
