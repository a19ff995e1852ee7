displayName: Codex
commands: [codex, "@openai/codex"]
signIn: Sign in with `codex login` outside the sandbox, or set OPENAI_API_KEY.

apps:
  - name: openai
    spec:
      # A subscription's models are on the second host, and a key lists its models there too.
      urls: [https://api.openai.com/v1/*, https://chatgpt.com/backend-api/*]
      usage:
        - for: [chatgpt.inference]
          uncountedWith: body.background
          at: usage response.usage
          input: input_tokens
          cached: input_tokens_details.cached_tokens
          total: total_tokens
          model: model response.model
          error: error response.error
          limit: max_output_tokens
          defaultLimit: 32000
          messages: {call: response.create, begun: response.created, ended: [response.completed, response.incomplete, response.failed], refused: error}
      actions:
        - id: chatgpt.inference
          description: Ask a model, on a ChatGPT plan
          default: ALWAYS
          match:
            - {methods: [POST], path: /backend-api/codex/responses}
            - {methods: [POST], path: /backend-api/codex/responses/compact}
            - {path: /backend-api/codex/responses, websocket: {}}
        - id: chatgpt.account.read
          description: Read the account's models, workspaces, settings for Codex and usage
          default: ALWAYS
          match:
            - {methods: [GET], path: /backend-api/codex/models}
            - {methods: [GET], path: /backend-api/wham/accounts/check}
            - {methods: [GET], path: /backend-api/wham/config/bundle}
            - {methods: [GET], path: /backend-api/wham/usage}
            - {methods: [GET], path: /backend-api/wham/rate-limit-reset-credits}
            - {methods: [GET], path: /backend-api/wham/workspace-messages}
            - {methods: [GET], path: /backend-api/wham/settings/user}
    elsewhere: [{file: .codex/config.toml, field: model_provider}, {file: .codex/config.toml, field: openai_base_url}]
    credential:
      - env: CODEX_API_KEY
        # Interactive Codex takes a key from this file alone.
        settings: &key
          .codex/auth.json: {set: {auth_mode: apikey, OPENAI_API_KEY: replaced_by_egress_proxy, tokens: null}}
      - {file: .codex/auth.json, field: OPENAI_API_KEY, settings: *key}
      - file: .codex/auth.json
        field: tokens.access_token
        renew: codex debug models
        spec: {env: []}
        settings:
          .codex/auth.json:
            keep: [tokens.account_id]
            set:
              auth_mode: chatgpt
              OPENAI_API_KEY: null
              # It must parse as a JWT. This one has no claims.
              tokens: {id_token: e30.e30.e30, access_token: replaced_by_egress_proxy, refresh_token: replaced_by_egress_proxy}
              # Codex refreshes a sign-in that is eight days old.
              last_refresh: "2999-01-01T00:00:00Z"
      - {env: OPENAI_API_KEY, settings: *key}

moved: {.codex/: $CODEX_HOME/}
copy: [.codex/AGENTS.md, .codex/prompts, .codex/rules, .agents/skills]
settings:
  .codex/config.toml:
    keep: [model, review_model, model_reasoning_effort, model_reasoning_summary, model_verbosity, personality, service_tier, approval_policy, developer_instructions, web_search, notice, tui, projects.$folder.trust_level]
    set:
      # Its own sandbox would shut its commands off from the gate, from loopback and from .git.
      sandbox_mode: danger-full-access
      cli_auth_credentials_store: file
      check_for_update_on_startup: false
      analytics: {enabled: false}
      feedback: {enabled: false}
      features:
        # The account's connectors would act outside the gate's rules.
        apps: false
        plugins: false
        # The user's own daemon is out of reach. One in this home would serve a second run too, through the first's gate.
        daemon_auto_start: false
