// Preloaded into the Node processes under `tidegate run`. Before NODE_USE_ENV_PROXY, fetch ignored the proxy variables.
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
const readsVariables = major > 24 || (major === 24 && minor >= 5) || (major === 22 && minor >= 21);
const loadsUndici = major > 20 || (major === 20 && minor >= 18);

if (!readsVariables && loadsUndici) {
  const { EnvHttpProxyAgent, setGlobalDispatcher }: typeof import("undici") = require("undici");
  // A request may wait for a person for longer than undici's default of five minutes.
  setGlobalDispatcher(new EnvHttpProxyAgent({ headersTimeout: 0 }));
}
if (process.env.HTTPS_PROXY) require("./http-proxy.cjs")(process.env.HTTPS_PROXY, !readsVariables);
