// git http-backend, as the answer of a streaming origin.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { basic, readUntil } from "../../support/client.ts";
import { TOKEN } from "../../support/gate.ts";

export function backend(root) {
  return async ({ method, url, headers, request }, response) => {
    if (headers.authorization !== basic("git", TOKEN)) return response.writeHead(401).end();
    const [path, query = ""] = url.split("?");
    const env = {
      PATH: process.env.PATH,
      GIT_CONFIG_GLOBAL: join(root, "config"),
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "git",
      REQUEST_METHOD: method,
      PATH_INFO: path,
      QUERY_STRING: query,
      CONTENT_TYPE: headers["content-type"],
      HTTP_CONTENT_ENCODING: headers["content-encoding"],
      GIT_PROTOCOL: headers["git-protocol"],
    };
    const child = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    request.once("close", () => child.stdin.end()).pipe(child.stdin.on("error", () => {}));
    const start = await readUntil(child.stdout, /\r\n\r\n/);
    const gap = start.indexOf("\r\n\r\n");
    const { Status = "200", ...fields } = Object.fromEntries(
      start
        .slice(0, gap)
        .split("\r\n")
        .map((line) => line.split(": ")),
    );
    response.writeHead(Number.parseInt(Status, 10), fields).write(Buffer.from(start.slice(gap + 4), "latin1"));
    child.stdout.pipe(response);
  };
}
