import { chmodSync } from "node:fs";
import { join } from "node:path";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { folderWith } from "../../support/cli.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";

const leaf = await issueLeaf(originAuthority, ["api.github.com", "api.linear.app", "api.anthropic.com"]);

/** A home with these files, whose `bin` leads the PATH, and a local origin behind every host name. */
export async function startUser(files = {}, variables = {}) {
  const home = folderWith({ "ca.pem": originAuthority.certificate, "app/README": "", ...files });
  for (const name of Object.keys(files).filter((name) => name.includes("bin/"))) chmodSync(join(home, name), 0o755);
  const origin = await startOrigin(undefined, leaf);
  const flags = ["--connect-to", `::127.0.0.1:${origin.port}`, "--upstream-ca", join(home, "ca.pem")];
  const env = { HOME: home, PATH: `${home}/app/bin:${home}/bin:${process.env.PATH}`, ...variables };
  return {
    home,
    flags: [...flags, "--registry", "https://registry.test/"],
    options: { cwd: join(home, "app"), env },
    sent: () => origin.requests.map(({ headers }) => headers.authorization),
  };
}
