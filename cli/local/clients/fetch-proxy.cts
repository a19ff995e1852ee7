// Preloaded into the Node processes behind a local gate. Before NODE_USE_ENV_PROXY, fetch ignored the proxy variables.
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
const readsVariables = major > 24 || (major === 24 && minor >= 5) || (major === 22 && minor >= 21);
const loadsUndici = major > 20 || (major === 20 && minor >= 18);

/** Where each copy of undici, Node's own too, looks for the dispatcher. */
const DISPATCHERS = [1, 2].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));

/** Most processes never fetch, and loading undici would double the time that they take to start. */
function loadDispatcher(): unknown {
  for (const key of DISPATCHERS) Reflect.deleteProperty(globalThis, key);
  const { EnvHttpProxyAgent, setGlobalDispatcher } = require("#dispatcher");
  // A request may wait for a person for longer than undici's default of five minutes.
  const dispatcher = new EnvHttpProxyAgent({ ...proxies, headersTimeout: 0 });
  setGlobalDispatcher(dispatcher);
  return dispatcher;
}

const proxies = { httpProxy: process.env.HTTP_PROXY, httpsProxy: process.env.HTTPS_PROXY };
if (!readsVariables && loadsUndici)
  for (const key of DISPATCHERS) Object.defineProperty(globalThis, key, { configurable: true, get: loadDispatcher });
if (proxies.httpsProxy) require("./http-proxy.ts").useProxy(proxies.httpsProxy, !readsVariables);
