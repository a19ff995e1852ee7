// A user's home and a checkout of acme/app, with one local origin behind every host name.
import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { folderWith } from "../../support/cli.ts";
import { basic } from "../../support/client.ts";
import { TOKEN } from "../../support/gate.ts";
import { cannedForGh, standInGitHub } from "../../support/github.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { backend } from "./backend.ts";

/** `files` are below the home, and the checkout is its folder `app`. `answer` serves the other `hosts`. */
export async function startCheckout({ files = {}, hosts = [], answer } = {}) {
  const root = folderWith({
    "ca.pem": originAuthority.certificate,
    config: "",
    "home/.gitconfig": "[user]\nname=Ada\nemail=ada@example.com\n[init]\ndefaultBranch=main\n",
    "home/app/README": "An app\n",
    ...Object.fromEntries(Object.entries(files).map(([name, text]) => [`home/${name}`, text])),
  });
  const [home, cwd] = ["home", "home/app"].map((name) => join(root, name));
  const PATH = [join(home, ".local/bin"), dirname(process.execPath), "/usr/local/bin", "/usr/bin", "/bin"].join(":");
  const env = { PATH, HOME: home, LANG: "C.UTF-8", GH_TOKEN: TOKEN };
  const sh = (line) => execFileSync("sh", ["-ec", line], { cwd, env, encoding: "utf8" }).trim();
  const remote = (name = "acme/app") => join(root, `${name}.git`);
  sh(`git init -q; git add .; git commit -qm Start; git clone -q --bare . ${remote()}
    git remote add origin git@github.com:acme/app.git`);

  const [git, site] = [backend(root), standInGitHub(cannedForGh)];
  async function serve(seen, response) {
    seen.host = seen.headers.host.replace(/:443$/, "");
    if (seen.host === "github.com") {
      const ours = seen.headers.authorization === basic("x-access-token", TOKEN);
      return git({ ...seen, headers: { ...seen.headers, authorization: ours && basic("git", TOKEN) } }, response);
    }
    seen.body = await buffer(seen.request).catch(() => undefined);
    if (seen.body) return (seen.host === "api.github.com" ? site.answer : answer)(seen, response);
  }
  const leaf = await issueLeaf(originAuthority, ["github.com", "api.github.com", ...hosts]);
  const origin = await startOrigin(serve, { ...leaf, streaming: true, protocol: "https" });
  // Whatever host and port a client names, the gate dials this origin.
  const flags = ["--connect-to", `::127.0.0.1:${origin.port}`, "--upstream-ca", join(root, "ca.pem")];
  return { root, home, cwd, env, sh, remote, site, origin, flags };
}
