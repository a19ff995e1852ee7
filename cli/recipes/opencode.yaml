displayName: opencode
commands: [opencode, opencode-ai]
signIn: Store a key with `opencode auth login` outside the sandbox.

# It uses whichever of these has a key.
apps:
  - name: anthropic
    credential: [{env: ANTHROPIC_API_KEY}, {file: .local/share/opencode/auth.json, field: anthropic.key}]
  - name: openai
    credential:
      - env: OPENAI_API_KEY
      - {file: .local/share/opencode/auth.json, field: openai.key}
      - file: .local/share/opencode/auth.json
        field: openai.access
        expires: openai.expires
        spec:
          urls: [https://chatgpt.com/backend-api/codex/*]
          env: []
          actions:
            - id: chatgpt.inference
              description: Ask a model, on a ChatGPT plan
              default: ALWAYS
              match: [{methods: [POST], path: /backend-api/codex/responses}]
        settings:
          .local/share/opencode/auth.json:
            keep: [openai.accountId]
            set:
              openai: {type: oauth, access: replaced_by_egress_proxy, refresh: replaced_by_egress_proxy, expires: 32472144000000}
  - name: gemini
    spec: {env: [GOOGLE_GENERATIVE_AI_API_KEY]}
    credential:
      - env: GOOGLE_GENERATIVE_AI_API_KEY
      - env: GEMINI_API_KEY
      - {file: .local/share/opencode/auth.json, field: google.key}

# It downloads ripgrep for its first search, and a parser for each language that it shows.
reads: [github.com, release-assets.githubusercontent.com, raw.githubusercontent.com]

variables:
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  # The program has a copy of the list.
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  # Sharing publishes the conversation, and it would take GitHub's placeholder for a key to Copilot.
  OPENCODE_CONFIG_CONTENT: '{"share": "disabled", "disabled_providers": ["github-copilot", "github-models"]}'

moved: {.config/: $XDG_CONFIG_HOME/, .local/share/: $XDG_DATA_HOME/}
copy: [.config/opencode/AGENTS.md, .config/opencode/tui.json, .config/opencode/agents, .config/opencode/commands, .config/opencode/skills, .config/opencode/themes, .agents/skills]
settings:
  # A sign-in's placeholder must go when a key takes its place.
  .local/share/opencode/auth.json: {}
  .config/opencode/opencode.json: &config
    keep: [model, small_model, default_agent, permission, instructions, compaction, theme, keybinds]
  .config/opencode/opencode.jsonc: *config
