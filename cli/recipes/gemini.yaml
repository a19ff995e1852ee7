displayName: Gemini CLI
commands: [gemini, "@google/gemini-cli"]
signIn: Sign in with `gemini` outside the sandbox, or set GEMINI_API_KEY.

apps:
  - name: gemini
    elsewhere: [{env: GOOGLE_GENAI_USE_VERTEXAI}]
    credential:
      - env: GEMINI_API_KEY
        settings:
          .gemini/settings.json: {set: {security: {auth: {selectedType: gemini-api-key}}}}
      - file: .gemini/oauth_creds.json
        field: access_token
        expires: expiry_date
        renew: env GOOGLE_GENAI_USE_GCA=true NO_BROWSER=true gemini --list-sessions
        spec:
          urls: [https://cloudcode-pa.googleapis.com/*, https://www.googleapis.com/oauth2/v2/userinfo]
          auth: {headers: {Authorization: "Bearer {access_token}"}}
          env: [GOOGLE_CLOUD_ACCESS_TOKEN]
          actions:
            - id: gemini.profile.read
              description: Read the account's name and address
              default: ALWAYS
              match: [{methods: [GET], path: /oauth2/v2/userinfo}]
        # With this, it takes the token from the variable above, and neither checks nor refreshes it.
        variables: {GOOGLE_GENAI_USE_GCA: "true"}
        settings:
          .gemini/settings.json: {set: {security: {auth: {selectedType: oauth-personal}}}}

variables:
  # Its own sandbox is a container, and there is no engine inside.
  GEMINI_SANDBOX: "false"

moved: {.gemini/: $GEMINI_CLI_HOME/.gemini/}
copy: [.gemini/trustedFolders.json, .gemini/GEMINI.md, .gemini/agents, .gemini/commands, .gemini/policies, .gemini/skills, .agents/skills]
settings:
  .gemini/settings.json:
    keep: [general, ui, output, model, context, tools.core, tools.allowed, tools.exclude, tools.confirmationRequired, security.folderTrust, security.disableYoloMode]
    set:
      general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
      privacy: {usageStatisticsEnabled: false}
