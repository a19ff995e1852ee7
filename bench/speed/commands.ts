// The CPU time of the command line, beside that of a Node that does nothing.
import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { promisify } from "node:util";
import { until } from "../../test/support/rig/part.ts";
import { times } from "../calls.ts";
import { endedMicros, processIds, scratch, writeScratch } from "../processes.ts";
import { figure, median } from "../results.ts";
import { BEARER, resource } from "../tidegate.ts";

const APPS = [1, 100];
const CHILDREN = 10;
const NODE = ["node", "-e", "0"];
const RUN = ["run", "--secret-from-env", "token/access_token=SHOP_TOKEN", "--"];

const COMMANDS: { title: string; args: string[]; target?: number; children?: number }[] = [
  { title: "`check`", args: ["check"], target: 5 },
  { title: "`explain`", args: ["explain", "GET", "https://shop-0.test/v1/orders/7"], target: 5 },
  { title: "`run -- true`, contained", args: [...RUN, "true"], target: 10 },
  // Its time is what it takes beyond the command before it.
  {
    title: "A Node child under `run`",
    args: [...RUN, "sh", "-ec", times(CHILDREN, () => NODE.join(" ")).join(";")],
    children: CHILDREN,
  },
];

export interface CommandCost {
  title: string;
  target?: number;
  sizes: string[];
  /** Multiples of `node -e 0`, one for each size. */
  ratios: number[];
}

function writeApps(count: number): string {
  const actions = [{ id: "orders.read", match: [{ methods: ["GET"], path: "/v1/orders/{id}" }] }];
  const rules = [{ action: "orders.read", policy: "ALWAYS", when: 'params.id != "0"' }];
  const credentials = { secretRef: { name: "token" } };
  const items = times(count, (at) => `shop-${at}`).flatMap((name) => [
    resource("ExternalApp", undefined, name, {
      urls: [`https://${name}.test/v1/*`],
      credentials,
      auth: BEARER,
      actions,
    }),
    resource("GatedActionPolicy", undefined, name, { targetRef: { kind: "ExternalApp", name }, rules }),
  ]);
  return writeScratch(`apps-${count}.yaml`, items.map((item) => JSON.stringify(item, undefined, 1)).join("\n---\n"));
}

/** Call it while nothing else runs: it counts every process that ends, so as to miss none of a sandbox's. */
export async function measureCommands(rounds: number, seconds: number): Promise<CommandCost[]> {
  const [cwd, HOME] = [scratch("project"), scratch("home")];
  for (const folder of [cwd, HOME]) mkdirSync(folder);
  // Nothing is inherited. NODE_EXTRA_CA_CERTS, for one, would slow the yardstick down.
  const env = { HOME, PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, SHOP_TOKEN: "a-token-of-the-shop" };
  const others = processIds();

  async function cost([program = "", ...args]: string[], length: number): Promise<number> {
    const [before, end] = [endedMicros(), performance.now() + length * 1000];
    let count = 0;
    for (; count === 0 || performance.now() < end; count++) await promisify(execFile)(program, args, { cwd, env });
    await until("a command's processes to end", () => processIds().every((pid) => others.includes(pid)));
    return (endedMicros() - before) / count;
  }

  const files = APPS.map(writeApps);
  const cells = COMMANDS.map(({ args: [name = "", ...rest] }) =>
    files.map((file) => ({
      line: ["node", resolve("dist/cli/main.js"), name, "-f", file, ...rest],
      runs: [] as number[],
    })),
  );
  const bare = { line: NODE, runs: [] as number[] };
  const all = [bare, ...cells.flat()];
  for (const { line } of all) await cost(line, 0);
  for (let round = 0; round < rounds; round++)
    for (const { line, runs } of all) runs.push(await cost(line, seconds / 2));

  const micros = cells.map((sizes) => sizes.map(({ runs }) => median(runs)));
  console.error(`commands: ${[median(bare.runs), ...micros.flat()].map((time) => figure(time / 1000)).join(" ")} ms`);
  return COMMANDS.map(({ title, target, children }, at) => {
    const own = (time: number, size: number): number =>
      children ? (time - (micros[at - 1]?.[size] ?? Number.NaN)) / children : time;
    const ratios = (micros[at] ?? []).map((time, size) => own(time, size) / median(bare.runs));
    return { title, target, sizes: APPS.map((count) => (count > 1 ? `${count} apps` : "1 app")), ratios };
  });
}
