displayName: Anthropic
urls: [https://api.anthropic.com/v1/*]
# Older SDKs send the key in one header and newer ones in the other. Neither may keep the sandbox's value.
auth:
  headers: {X-Api-Key: "{access_token}", Authorization: "Bearer {access_token}"}
  # An OAuth token is no API key, and is refused as one.
  variants: [{prefix: sk-ant-oat, headers: {Authorization: "Bearer {access_token}"}}]
credentialPlaces: {headers: [X-Api-Key]}
env: [ANTHROPIC_API_KEY]
with:
  elsewhere: [{env: ANTHROPIC_BASE_URL}]
define:
  more: /{rest...}

lookups:
  thing_to_delete:
    for: [anthropic.files.delete]
    headers: {Anthropic-Version: "2023-06-01", Anthropic-Beta: files-api-2025-04-14}
    read: {name: filename}
    card: {Deletes: "{name}"}

usage:
  - for: [POST /v1/messages/batches, POST /v1/complete, anthropic.agents.run, unspecified]
    uncounted: true
  - for: [POST /v1/messages]
    at: usage message.usage
    input: input_tokens cache_creation_input_tokens cache_read_input_tokens
    cached: cache_read_input_tokens
    output: output_tokens
    # Only these include a compaction.
    parts: iterations
    model: model message.model
    error: error
    limit: max_tokens
    defaultLimit: 32000
  - for: [POST /v1/chat/completions]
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

coverage:
  source: "`@anthropic-ai/sdk`"
  operations: 325 of 325
  writes: 164 of 164
notes:
  - >-
    An OAuth token (`sk-ant-oat`) goes out as a Bearer only. Its client must send `anthropic-beta` itself.
  - >-
    A model's own tools, such as web fetch and remote MCP, run at the provider, outside the gate. A rule on the
    inference action with a condition such as `has(body.mcp_servers)` can stop them.

actions:
  anthropic.inference:
    description: Ask a model for an answer, or count a prompt's tokens
    default: ALWAYS
    why: An agent cannot work without it.
    match:
      - POST /v1/messages[/count_tokens] /v1/complete /v1/chat/completions
      - also POST /v1/messages/batches
  anthropic.models.read:
    description: List the models
    default: ALWAYS
    match:
      - GET /v1/models[/{id}]
  anthropic.batches.read:
    description: Read batches of prompts and their answers
    default: ALWAYS
    match:
      - GET /v1/messages/batches[/{id}[/results]]
  anthropic.batches.write:
    description: Submit, cancel or delete a batch of prompts
    match:
      - POST,DELETE /v1/messages/batches[/{id}[/cancel]]
  anthropic.files.read:
    description: List and download the workspace's files
    default: ALWAYS
    match:
      - GET /v1/files[/{id}[/content]]
  anthropic.files.write:
    description: Upload a file to the workspace
    match:
      - POST /v1/files
  anthropic.files.delete:
    description: Delete a file from the workspace
    match:
      - DELETE /v1/files/{id}
  anthropic.skills.read:
    description: List and download skills
    default: ALWAYS
    match:
      - GET /v1/skills[$more]
  anthropic.skills.write:
    description: Upload or delete a skill
    match:
      - POST,DELETE /v1/skills[$more]
  anthropic.agents.read:
    description: Read hosted agents, their sessions and memories
    default: ALWAYS
    match:
      - GET /v1/(agents|sessions|deployments|deployment_runs|dreams|memory_stores)[$more] /v1/environments[/{id}]
  anthropic.agents.run:
    description: Start or steer a hosted agent, which runs outside this sandbox
    match:
      - POST /v1/(sessions|deployments|dreams)[$more]
  anthropic.agents.write:
    description: Create, change or delete a hosted agent, its environment or its memories
    match:
      - POST,DELETE /v1/(agents|memory_stores)[$more] /v1/environments[/{id}[/archive]]
      - DELETE /v1/sessions$more
  anthropic.agents.work:
    description: Take and report on work from an environment's queue
    why: Polling claims a piece of work.
    match:
      - GET,POST /v1/environments/{id}/work[$more]
  anthropic.vaults.manage:
    description: Read or change the credentials and tunnels that hosted agents use
    why: These say which outside accounts the agents can reach.
    match:
      - GET,POST,DELETE /v1/vaults[$more] /v1/tunnels[/{id}[/archive|/certificates[$more]]]
  anthropic.admin.inspect:
    description: Read the organization's members, keys, usage and settings
    why: These reach past the workspace that a key belongs to.
    match:
      - GET /v1/(organizations|compliance)$more /v1/user_profiles[$more]
  anthropic.admin.write:
    description: Change the organization's members, keys, limits or settings
    match:
      - POST,DELETE /v1/(organizations|compliance)$more /v1/user_profiles[$more]
  anthropic.tokens.create:
    description: Get a token or a signing secret
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - POST /v1/tunnels/{id}/(reveal|rotate)_token /v1/organizations/webhooks[/{id}/regenerate_signing_secret] /v1/oauth/token
      # A piece of work comes with the token for its session.
      - GET /v1/environments/{id}/work/poll
