// Reads and writes git's settings.
import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import type { UrlPattern } from "../../lib/policy/model/config.ts";
import type { HomeFile } from "./containment.ts";

export interface Setting {
  key: string;
  /** Absent for a key that stands alone, which means true. */
  value?: string;
}

/** Lists settings with `git config`, which itself runs nothing. Undefined if it fails, or there is no git. */
export type GitConfig = (
  args: string[],
  from?: { cwd?: string; input?: string },
) => (Setting & { file: string })[] | undefined;

export const PATIENCE_MS = 20_000;

export function gitConfig(program: string | undefined, env: NodeJS.ProcessEnv): GitConfig {
  return (args, { cwd = "/", input } = {}) => {
    if (!program) return undefined;
    const options = { cwd, input, env, encoding: "utf8", timeout: PATIENCE_MS } as const;
    const { status, error, stdout } = spawnSync(program, ["config", ...args, "--list", "--show-origin", "-z"], options);
    if (status !== 0 || error) return undefined;
    return [...stdout.matchAll(/([^\0]*)\0([^\n\0]*)(?:\n([^\0]*))?\0/g)].map(([, origin = "", key = "", value]) => ({
      file: resolve(cwd, origin.replace(/^file:/, "")),
      key,
      value,
    }));
  };
}

const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

export function configText(settings: Setting[]): string {
  let last = "";
  const lines = settings.flatMap(({ key, value }) => {
    const [, section, subsection, name] = /^([^.]*)(?:\.(.*))?\.([^.]*)$/s.exec(key) ?? [];
    const header = subsection === undefined ? `[${section}]` : `[${section} ${quoted(subsection)}]`;
    const headers = header === last ? [] : [header];
    last = header;
    return [...headers, value === undefined ? `\t${name}` : `\t${name} = ${quoted(value)}`];
  });
  return lines.map((line) => `${line}\n`).join("");
}

/** git's settings in the private home. */
export function gitSettings(user: Setting[], apps: UrlPattern[]): HomeFile {
  const kept = user.filter(({ key }) =>
    /^(user\.(name|email)|init\.defaultbranch|pull\.rebase|core\.autocrlf)$/.test(key),
  );
  const hosts = new Set(apps.filter(({ scheme, port }) => scheme === "https" && port === 443).map(({ host }) => host));
  const overHttps = [...hosts].flatMap((host) =>
    [`git@${host}:`, `git@${host}:/`, `ssh://git@${host}/`, `ssh://git@${host}:22/`].map((value) => ({
      key: `url.https://${host}/.insteadOf`,
      value,
    })),
  );
  // A branch's upstream cannot be recorded, since the repository's settings are read-only.
  const noUpstream = [
    { key: "push.default", value: "current" },
    { key: "branch.autoSetupMerge", value: "false" },
  ];
  return { path: ".config/git/config", text: configText([...kept, ...overHttps, ...noUpstream]) };
}
