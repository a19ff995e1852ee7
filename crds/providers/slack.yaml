displayName: Slack
urls: [https://slack.com/api/*, https://files.slack.com/upload/v1/*]
auth: {headers: {Authorization: "Bearer {access_token}"}}
env: [SLACK_TOKEN, SLACK_BOT_TOKEN]
methodAliases: {POST: [GET, HEAD]}

actions:
  slack.channels.read:
    description: List channels and read their details
    default: ALWAYS
    match:
      - POST /api/conversations.(list|info)
  slack.messages.write:
    description: Post a message
    match:
      - POST /api/chat.postMessage
