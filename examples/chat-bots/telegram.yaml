# A Telegram bot, whose token is in each request's path. It reads freely, and a person approves what it sends.
# Supply the Secret with: --secret-from-env telegram/token=TELEGRAM_BOT_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: telegram
spec:
  displayName: Telegram
  urls: ["https://api.telegram.org/*"]
  credentials:
    secretRef: {name: telegram}
  auth:
    paths: ["/bot{token}", "/file/bot{token}"]
  env: [TELEGRAM_BOT_TOKEN]
  # A token begins with the bot's id and a colon.
  placeholder: "1:replaced_by_egress_proxy"
  actions:
    - id: telegram.read
      default: ALWAYS
      match:
        - path: /bot{token}/getMe
        - path: /bot{token}/getUpdates
        - path: /bot{token}/getFile
        - {methods: [GET], path: "/file/bot{token}/{file...}"}
    - id: telegram.messages.send
      match:
        - path: /bot{token}/sendMessage
      card:
        - {label: Chat, from: body.chat_id}
        - {label: Text, from: body.text}
    - id: telegram.webhook.set
      description: Send all of the bot's messages to another address
      default: DENY
      match:
        - path: /bot{token}/setWebhook
