# A Discord bot. Its token is in a header for the REST API, and in the first message on the gateway's WebSocket.
# Supply the Secret with: --secret-from-env discord/token=DISCORD_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: discord
spec:
  displayName: Discord
  # To resume a session, a bot goes to the host in its resume_gateway_url. Add those that yours is given.
  urls: ["https://discord.com/api/*", "https://gateway.discord.gg/*"]
  credentials:
    secretRef: {name: discord}
  auth:
    headers:
      Authorization: "Bot {token}"
    body:
      - {field: d.token, value: "{token}", actions: [discord.gateway.identify]}
  env: [DISCORD_TOKEN]
  requiredPolicies: [discord]
  actions:
    - id: discord.gateway.identify
      default: ALWAYS
      match:
        - {path: /, websocket: {}, when: "body.op == 2 || body.op == 6"}
    - id: discord.gateway.heartbeat
      default: ALWAYS
      match:
        - {path: /, websocket: {}, when: "body.op == 1"}
    - id: discord.read
      default: ALWAYS
      match:
        - {host: discord.com, methods: [GET], path: "/api/{version}/gateway/bot"}
        - {host: discord.com, methods: [GET], path: "/api/{version}/channels/{channel}/messages"}
    - id: discord.messages.send
      match:
        - {host: discord.com, methods: [POST], path: "/api/{version}/channels/{channel}/messages"}
      resource: ["{channel}"]
      card:
        - {label: Text, from: body.content}
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: discord
spec:
  targetRef: {kind: ExternalApp, name: discord}
  rules:
    # The gate reads JSON, and not Discord's other encoding.
    - {action: "discord.gateway.*", policy: DENY, when: 'query.encoding != "json"'}
