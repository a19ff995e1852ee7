import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Cleanup } from "../../../cli/local/cleanup.ts";
import { openJavaDoor } from "../../../cli/local/clients/java-door.ts";
import { ORDER, startShop } from "../../local/local/shop.ts";
import { folderWith, tidegate } from "../../support/cli.ts";
import { startOrigin } from "../../support/origin.ts";

const JAVA = `import java.net.*; import java.net.http.*;
class Get { public static void main(String[] urls) throws Exception {
  var request = HttpRequest.newBuilder(URI.create(urls[0])).build();
  System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).statusCode());
  System.out.println(((HttpURLConnection) new URL(urls[0]).openConnection()).getResponseCode());
  System.out.println(System.getProperty("own"));
} }`;

test("under run, both of the JDK's clients go through the gate, and the user's own options stay", async () => {
  const { shop, args, env } = await startShop();
  const options = { cwd: folderWith({ "Get.java": JAVA }), env: { ...env, JAVA_TOOL_OPTIONS: "-Down=kept" } };
  expect(await tidegate(["run", "--no-sandbox", ...args, "--", "java", "Get.java", ORDER], options)).toMatchObject({
    stdout: "200\n200\nkept\n",
  });
  expect(shop.done).toHaveLength(2);
});

// Only root can be two users.
test.runIf(process.getuid() === 0)(
  "Java's port adds the password for this user, and for no other",
  async ({ onTestFinished }) => {
    const proxy = await startOrigin(undefined, { protocol: "http" });
    const cleanup = new Cleanup();
    onTestFinished(() => cleanup.run());
    const door = await openJavaDoor(`http://tidegate:secret@127.0.0.1:${proxy.port}`, cleanup);
    for (const uid of [0, 65534])
      await promisify(execFile)("curl", ["-qsS", "-x", door, "http://a.test/"], {
        uid,
        env: { PATH: process.env.PATH },
      });
    expect(proxy.requests.map(({ headers }) => headers["proxy-authorization"])).toEqual([
      `Basic ${btoa("tidegate:secret")}`,
      undefined,
    ]);
  },
);
