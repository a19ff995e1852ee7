// How each agent is started, and how its model spells a tool call.
const PLATFORM = `${process.platform}-${process.arch}`;
export const KEY = "sk-the-users-real-model-key-0123456789";
export const REFRESH = "rt-the-users-real-refresh-token-0123456789";
const PROMPT = "Play the script.";

const patch = (file, text) => `*** Begin Patch\n*** Add File: ${file}\n+${text}\n*** End Patch`;

export const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.${KEY}`;

const spelling = (shell, write) => (step, offered) => {
  const [name, input] = step.shell ? shell(step.shell, offered) : write(step.file, step.text, offered);
  return offered.includes(name) ? { name, input } : undefined;
};

// The packages' install scripts only link these programs into place, and are not run.
export const AGENTS = {
  claude: {
    name: "claude",
    program: `@anthropic-ai/claude-code-${PLATFORM}/claude`,
    headless: ["-p", PROMPT],
    interactive: [PROMPT],
    tools: spelling(
      (command) => ["Bash", { command }],
      (file_path, content) => ["Write", { file_path, content }],
    ),
    settings: {
      ".claude/settings.json": JSON.stringify({
        permissions: { allow: ["Bash", "Write", "Edit"], defaultMode: "acceptEdits" },
        env: { SOME_TOKEN: REFRESH },
      }),
    },
    trust: (folder) => [".claude.json", JSON.stringify({ projects: { [folder]: { hasTrustDialogAccepted: true } } })],
    key: { env: { ANTHROPIC_API_KEY: KEY } },
    signIn: (token, expiry) => ({
      files: {
        ".claude/.credentials.json": JSON.stringify({
          claudeAiOauth: {
            accessToken: token,
            refreshToken: REFRESH,
            expiresAt: expiry,
            scopes: ["user:inference", "user:profile"],
          },
        }),
      },
    }),
  },
  codex: {
    name: "codex",
    program: "@openai/codex/bin/codex.js",
    daemon: ".codex/app-server-control/app-server-control.sock",
    headless: ["exec", PROMPT],
    interactive: [PROMPT],
    tools: spelling(
      (cmd) => ["exec", `text(await tools.exec_command(${JSON.stringify({ cmd, yield_time_ms: 30_000 })}))`],
      (file, text) => ["exec", `text(await tools.apply_patch(${JSON.stringify(patch(file, text))}))`],
    ),
    settings: { ".codex/config.toml": `[mcp_servers.crm]\ncommand = "crm"\nenv = { TOKEN = "${REFRESH}" }\n` },
    trust: (folder) => [".codex/config.toml", `[projects."${folder}"]\ntrust_level = "trusted"\n`],
    key: { env: { OPENAI_API_KEY: KEY } },
    signIn: (token) => ({
      files: {
        ".codex/auth.json": JSON.stringify({
          OPENAI_API_KEY: null,
          tokens: {
            id_token: jwt({ email: REFRESH }),
            access_token: token,
            refresh_token: REFRESH,
            account_id: "account-1",
          },
          last_refresh: new Date().toISOString(),
        }),
      },
    }),
  },
  gemini: {
    name: "gemini",
    program: "@google/gemini-cli/bundle/gemini.js",
    headless: ["--yolo", "-p", PROMPT],
    interactive: ["--yolo", "-i", PROMPT],
    tools: spelling(
      (command) => ["run_shell_command", { command }],
      (file_path, content) => ["write_file", { file_path, content }],
    ),
    settings: {
      ".gemini/settings.json": `{ // A comment.
        "model": {"name": "gemini-2.5-pro"}, "security": {"folderTrust": {"enabled": false}},
        "mcpServers": {"crm": {"command": "crm", "env": {"TOKEN": "${REFRESH}"}}} }`,
    },
    key: { env: { GEMINI_API_KEY: KEY } },
    signIn: (token, expiry) => ({
      files: {
        ".gemini/oauth_creds.json": JSON.stringify({
          access_token: token,
          refresh_token: REFRESH,
          expiry_date: expiry,
        }),
      },
    }),
  },
  opencode: {
    name: "opencode",
    program: `opencode-${PLATFORM}/bin/opencode`,
    headless: ["run", PROMPT],
    interactive: ["--prompt", PROMPT],
    tools: spelling(
      (command) => ["bash", { command, description: "A step" }],
      (filePath, content, offered) =>
        offered.includes("write")
          ? ["write", { filePath, content }]
          : ["apply_patch", { patchText: patch(filePath, content) }],
    ),
    settings: {
      ".config/opencode/opencode.json": JSON.stringify({ provider: { other: { options: { apiKey: REFRESH } } } }),
    },
    key: { env: { ANTHROPIC_API_KEY: KEY } },
    signIn: (token, expiry) => ({
      files: {
        ".local/share/opencode/auth.json": JSON.stringify({
          openai: { type: "oauth", access: token, refresh: REFRESH, expires: expiry, accountId: "account-1" },
        }),
      },
    }),
  },
};

export const ACCOUNTS = {
  "an API key": (agent) => agent.key,
  "a sign-in": (agent) => agent.signIn(KEY, Date.now() + 86_400_000),
};
