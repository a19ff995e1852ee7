displayName: OpenAI
urls: [https://api.openai.com/v1/*]
# Data residency.
otherUrls:
  - https://us.api.openai.com/v1/*
  - https://eu.api.openai.com/v1/*
  - https://ae.api.openai.com/v1/*
  - https://au.api.openai.com/v1/*
  - https://in.api.openai.com/v1/*
  - https://jp.api.openai.com/v1/*
auth: {headers: {Authorization: "Bearer {access_token}"}, subprotocol: "openai-insecure-api-key.{access_token}"}
credentialPlaces: {headers: [Api-Key], subprotocols: [openai-insecure-api-key]}
env: [OPENAI_API_KEY, CODEX_API_KEY]
with:
  elsewhere: [{env: OPENAI_BASE_URL}, {env: OPENAI_API_BASE}]
websocket:
  # Codex ignores an error that has no status. The Responses API's clients route by stream_id, and Realtime's by event_id.
  refusal: >-
    {"type": "error", "status": "{status}", "stream_id": "{body.stream_id}", "error":
    {"type": "invalid_request_error", "code": "{code}", "message": "{message}", "event_id": "{body.event_id}"}}
define:
  more: /{rest...}

lookups:
  thing_to_delete:
    for: ["DELETE /v1/(files|vector_stores|containers|skills)$more"]
    read: {name: filename name path}
    card: {Deletes: "{name}"}
  assistant:
    for: [DELETE /v1/assistants$more]
    headers: {OpenAI-Beta: assistants=v2}
    read: {name: name description model}
    card: {Deletes: "{name}"}

usage:
  - for:
      - POST /v1/(batches|videos*|threads*|fine_tuning*|evals*)
      - openai.(calls.write|agents.run)
      - unspecified
    uncounted: true
  - for: ["POST /v1/[chat/]completions"]
    at: usage
    input: prompt_tokens
    cached: prompt_tokens_details.cached_tokens
    total: total_tokens
    model: model
    error: error
    limit: max_completion_tokens max_tokens
    times: n best_of
    defaultLimit: 32000
    optIn: {when: stream, set: stream_options.include_usage, empty: choices}
  - for: ["POST /v1/(responses[/compact]|realtime)"]
    uncountedWith: body.background
    at: usage response.usage
    input: input_tokens
    # The second is Realtime's.
    cached: input_tokens_details.cached_tokens input_token_details.cached_tokens
    total: total_tokens
    model: model response.model
    modelParameter: model
    error: error response.error
    limit: max_output_tokens response.max_output_tokens
    defaultLimit: 32000
    messages:
      call: response.create
      begun: response.created
      ended: [response.completed, response.incomplete, response.failed, response.done]
      refused: error
  - for: ["POST /v1/(embeddings|decisions|audio/speech)"]
    at: usage
    input: prompt_tokens input_tokens
    total: total_tokens
    model: model
  - for: [POST /v1/images/*, "POST /v1/audio/(transcriptions|translations)"]
    at: usage
    input: input_tokens
    total: total_tokens
    defaultLimit: 1000
    bytesPerToken: 1000

coverage:
  source: "`openai` 6 and 7"
  operations: 431 of 431
  writes: 238 of 238
notes:
  - >-
    Every message on a WebSocket at `/v1/responses` or `/v1/realtime` is `openai.inference`, so a limit on requests
    counts each piece of Realtime audio. Realtime names its model in `query.model`.
  - >-
    A model's own tools, such as web fetch and remote MCP, run at the provider, outside the gate. A rule on the
    inference action with a condition such as `has(body.tools)` can stop them.

actions:
  openai.inference:
    description: Ask a model for text, embeddings, images or speech
    default: ALWAYS
    why: An agent cannot work without it.
    match:
      - POST /v1/[chat/]completions /v1/responses[/input_tokens|/compact|/{id}/cancel] /v1/(embeddings|moderations|decisions)
      - POST /v1/images/(generations|edits|variations) /v1/audio/(speech|transcriptions|translations)
      - POST /v1/conversations[/{id}/items]
      - message /v1/(realtime|responses)
      - POST /v1/content_provenance_checks
      - also POST /v1/batches /v1/threads[/{id}]/runs
  openai.models.read:
    description: List the models
    default: ALWAYS
    match:
      - GET /v1/models[/{id...}]
  openai.history.read:
    description: Read stored responses and conversations
    default: ALWAYS
    match:
      - GET /v1/(responses|conversations)$more /v1/chat/completions[$more] /v1/chatkit/threads[$more]
      - GET /v1/live/sessions/{id}/content
  openai.history.write:
    description: Change or delete a stored response or conversation
    match:
      - POST /v1/(conversations|chat/completions)/{id} /v1/chatkit/sessions/{id}/cancel
      - DELETE /v1/(responses|conversations|chat/completions|chatkit/threads)$more
  openai.batches.read:
    description: Read batches of prompts
    default: ALWAYS
    match:
      - GET /v1/batches[/{id}]
  openai.batches.write:
    description: Submit or cancel a batch of prompts
    match:
      - POST /v1/batches[/{id}/cancel]
  openai.videos.read:
    description: List and download videos
    default: ALWAYS
    match:
      - GET /v1/videos[$more]
  openai.videos.write:
    description: Make or delete a video
    match:
      - POST,DELETE /v1/videos[$more]
  openai.files.read:
    description: Search and download the project's files and skills
    default: ALWAYS
    why: A search is sent by POST.
    match:
      - GET /v1/(files|vector_stores|containers|skills)[$more]
      - POST /v1/vector_stores/{id}/search
  openai.files.write:
    description: Upload a file or skill, or change a vector store or container
    match:
      - POST /v1/files /v1/(uploads|containers|skills)[$more] /v1/vector_stores[/{id}[/(files|file_batches)[$more]]]
  openai.files.delete:
    description: Delete a file, skill, vector store or container
    match:
      - DELETE /v1/(files|vector_stores|containers|skills)$more
  openai.assistants.read:
    description: Read assistants and their threads
    default: ALWAYS
    match:
      - GET /v1/assistants[/{id}] /v1/threads$more
  openai.assistants.write:
    description: Create, run, change or delete an assistant or a thread
    match:
      - POST,DELETE /v1/(assistants|threads)[$more]
  openai.training.read:
    description: Read fine-tuning jobs and evaluations
    default: ALWAYS
    match:
      - GET /v1/fine_tuning$more /v1/evals[$more]
      - GET /v1/audio/voice_consents[/{id}]
  openai.training.write:
    description: Start, stop or share fine-tuning or an evaluation, make a voice, or delete a tuned model
    match:
      - POST,DELETE /v1/fine_tuning$more /v1/evals[$more]
      - DELETE /v1/models/{id...}
      - POST,DELETE /v1/audio/(voices|voice_consents)[/{id}]
  openai.calls.write:
    description: Start, answer, transfer or end a call
    match:
      - POST /v1/(realtime/calls|live/sessions)[$more]
  openai.agents.read:
    description: Read hosted agents, their sessions and memories
    default: ALWAYS
    match:
      - GET /v1/agents[$more]
  openai.agents.run:
    description: Start or steer a hosted agent, which runs outside this sandbox
    match:
      - POST /v1/agents/(sessions|automations)[$more]
  openai.agents.write:
    description: Create, change or delete a hosted agent, its environment or its memories
    match:
      - POST /v1/agents /v1/agents/(environments|history_stores|memory_stores)$more
      - POST /v1/agents/{id} when !(params.id in ["sessions", "automations"])
      - DELETE /v1/agents$more
  openai.vaults.manage:
    description: Read or change the credentials that hosted agents use
    why: These say which outside accounts the agents can reach.
    match:
      - GET,POST,DELETE /v1/vaults[$more]
  openai.webhooks.manage:
    description: Read, change, try or delete a webhook
    why: A webhook's address can be a secret.
    match:
      - GET,POST,DELETE /v1/webhook_endpoints[$more]
      - GET /v1/webhook_event_types
  openai.admin.inspect:
    description: Read the organization's members, keys, usage and settings
    why: These reach past the project that a key belongs to.
    match:
      - GET /v1/organization /v1/(organization|projects|safety)$more
  openai.admin.write:
    description: Change the organization's members, keys, limits or settings
    match:
      - POST,DELETE /v1/(organization|projects)$more
      - POST /v1/organization
  openai.tokens.create:
    description: Get a new API key, a short-lived token or a signing secret
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - POST /v1/realtime/([translations/]client_secrets|sessions|transcription_sessions) /v1/chatkit/sessions
      - POST /v1/organization/(admin_api_keys|projects/{project}/service_accounts[/{id}/api_keys])
      - POST /v1[/organization]/webhook_endpoints[/{id}/rotate_secret]
