# tidegate check -f examples/support-agent --tests examples/support-agent/tests.yaml

- name: read a ticket
  request: GET https://acme.zendesk.com/api/v2/tickets/42.json
  expect: ALWAYS
  action: zendesk.tickets.read
- name: leave an internal note
  request: PUT https://acme.zendesk.com/api/v2/tickets/42
  json: {ticket: {comment: {body: The order shipped twice., public: false}}}
  expect: ALWAYS
  rule: zendesk#1
- name: reply to the customer, which is Zendesk's default
  request: PUT https://acme.zendesk.com/api/v2/tickets/42
  json: {ticket: {comment: {body: We are sorry.}}}
  expect: ASK
  action: zendesk.tickets.update
- name: close a ticket along with a note
  request: PUT https://acme.zendesk.com/api/v2/tickets/42
  json: {ticket: {status: closed, comment: {body: Done., public: false}}}
  expect: ASK
- name: close it through the query
  request: PUT https://acme.zendesk.com/api/v2/tickets/42?ticket[status]=closed
  json: {ticket: {comment: {body: Done., public: false}}}
  expect: ASK
- name: merge tickets, with a note for a body
  request: POST https://acme.zendesk.com/api/v2/tickets/42/merge?ids[]=43
  json: {ticket: {comment: {body: Done., public: false}}}
  expect: ASK
- name: delete a ticket
  request: DELETE https://acme.zendesk.com/api/v2/tickets/42
  expect: DENY
  action: zendesk.tickets.delete

- name: post in the support channel
  request: POST https://slack.com/api/chat.postMessage
  data: channel=C0SUPPORT&text=Ticket+42+needs+a+look
  expect: ALWAYS
  action: slack.messages.write
- name: post elsewhere
  request: POST https://slack.com/api/chat.postMessage
  json: {channel: C0GENERAL, text: Hello}
  expect: ASK
- name: name two channels, of which Slack might take either
  request: POST https://slack.com/api/chat.postMessage
  data: channel=C0GENERAL&channel=C0SUPPORT&text=Hello
  expect: ASK
- name: delete a message
  request: POST https://slack.com/api/chat.delete
  expect: DENY
  action: slack.messages.delete

- name: write a draft
  request: POST https://gmail.googleapis.com/gmail/v1/users/me/drafts
  expect: ALWAYS
  action: gmail.drafts.create
- name: send an email
  request: POST https://gmail.googleapis.com/gmail/v1/users/me/messages/send
  expect: ASK
  rule: gmail#1
- name: send a draft
  request: POST https://gmail.googleapis.com/gmail/v1/users/me/drafts/send
  expect: DENY
  rule: gmail#2
- name: forward all mail
  request: PUT https://gmail.googleapis.com/gmail/v1/users/me/settings/autoForwarding
  expect: DENY
  action: gmail.forwarding.write

- &refund
  name: a small refund
  request: POST https://billing.example.com/mcp
  user: ada@example.com
  tool: refund
  args: {amount: 50, currency: USD}
  expect: ALWAYS
- <<: *refund
  name: a large refund
  args: {amount: 50.01, currency: USD}
  expect: ASK
  rule: billing#3
- <<: *refund
  name: a trainee's small refund
  user: lin@example.com
  expect: ASK
  rule: billing-trainees#1
- <<: *refund
  name: a user who is not listed
  user: eve@example.com
  expect: DENY
  error: policy_denied
- name: any other tool
  request: POST https://billing.example.com/mcp
  user: ada@example.com
  tool: close_account
  expect: DENY
  rule: billing#4

- name: any other host
  request: GET https://other.zendesk.com/api/v2/tickets
  expect: DENY
  error: destination_blocked
