displayName: Claude Code
commands: [claude, "@anthropic-ai/claude-code"]
signIn: Sign in with `claude` outside the sandbox, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN.

apps:
  - name: anthropic
    spec:
      urls: [https://api.anthropic.com/v1/*, https://api.anthropic.com/api/*]
      actions:
        - id: anthropic.account.read
          description: Read the organization's settings for Claude Code, and the plan's usage
          default: ALWAYS
          match:
            - {methods: [GET], path: /api/claude_code/settings}
            - {methods: [GET], path: /api/claude_code/policy_limits}
            - {methods: [GET], path: /api/oauth/usage}
        - id: anthropic.account.tokens.create
          description: Make an API key, which the sandbox could use without the gate
          default: DENY
          match: [{methods: [POST], path: /api/oauth/claude_cli/create_api_key}]
    elsewhere:
      - env: CLAUDE_CODE_USE_BEDROCK
      - env: CLAUDE_CODE_USE_VERTEX
      - env: CLAUDE_CODE_USE_FOUNDRY
      - {file: .claude/settings.json, field: env.ANTHROPIC_BASE_URL}
      - {file: .claude/settings.json, field: env.CLAUDE_CODE_USE_BEDROCK}
      - {file: .claude/settings.json, field: env.CLAUDE_CODE_USE_VERTEX}
      - {file: .claude/settings.json, field: env.CLAUDE_CODE_USE_FOUNDRY}
    credential:
      - env: ANTHROPIC_API_KEY
      - env: CLAUDE_CODE_OAUTH_TOKEN
        # With a token in this variable, Claude Code looks for no refresh token.
        spec: &subscription
          auth: {headers: {Authorization: "Bearer {access_token}"}}
          env: [CLAUDE_CODE_OAUTH_TOKEN]
      - file: .claude/.credentials.json
        field: claudeAiOauth.accessToken
        expires: claudeAiOauth.expiresAt
        renew: &renew claude mcp list
        spec: *subscription
      - command: security find-generic-password -s "Claude Code-credentials" -w
        field: claudeAiOauth.accessToken
        expires: claudeAiOauth.expiresAt
        renew: *renew
        spec: *subscription
      - {file: .claude.json, field: primaryApiKey}

variables:
  # Telemetry, error reports, feedback and updates.
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  # The account's connectors would act outside the gate's rules.
  ENABLE_CLAUDEAI_MCP_SERVERS: "false"

moved: {.claude/: $CLAUDE_CONFIG_DIR/, .claude.json: $CLAUDE_CONFIG_DIR/.claude.json}
copy: [.claude/CLAUDE.md, .claude/keybindings.json, .claude/agents, .claude/commands, .claude/output-styles, .claude/rules, .claude/skills]
settings:
  .claude/settings.json:
    keep: [model, effortLevel, alwaysThinkingEnabled, permissions, outputStyle, language, theme, attribution, includeCoAuthoredBy, skipDangerousModePermissionPrompt]
    # The gate asks about the host itself.
    set: {skipWebFetchPreflight: true}
  .claude.json:
    keep: [theme, editorMode, projects.$folder.hasTrustDialogAccepted]
    # It asks before it uses a key, and remembers the key's last 20 characters.
    set: {hasCompletedOnboarding: true, customApiKeyResponses: {approved: [aced_by_egress_proxy]}}
