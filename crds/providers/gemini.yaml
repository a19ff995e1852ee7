displayName: Gemini
# The second host is Code Assist, which Gemini CLI uses after a Google sign-in. It takes a bearer token, and no API key.
urls: [https://generativelanguage.googleapis.com/*, https://cloudcode-pa.googleapis.com/*]
auth: {headers: {X-Goog-Api-Key: "{access_token}"}}
# System parameters. $httpHeaders holds headers, and an upload_id alone opens its upload.
credentialPlaces:
  headers: [X-Goog-Api-Key, X-Goog-Iam-Authorization-Token]
  parameters: [access_token, oauth_token, bearer_token, key, $httpHeaders, upload_id]
env: [GEMINI_API_KEY]
with:
  credential: [{env: GEMINI_API_KEY}, {env: GOOGLE_API_KEY}]
  elsewhere: [{env: GOOGLE_GEMINI_BASE_URL}]
# The SDK for JavaScript opens the Live API at //ws/.
matching: {verbs: true, doubleSlash: true}
define:
  v: /(v1|v1beta|v1alpha)
  model: $v/(models|tunedModels)/{model}
  store: $v/fileSearchStores/{store}
  live: /ws/google.ai.generativelanguage.(v1|v1beta|v1alpha).GenerativeService(.|/)BidiGenerate

usage:
  - for:
      - POST $model:(batchGenerateContent|asyncBatchEmbedContent|predictLongRunning)
      - POST $v/tunedModels
      - POST $live(Music)
      - gemini.agents.run
      - unspecified
    uncounted: true
  - for: ["POST ($model|/v1internal):(generateContent|streamGenerateContent)", POST $v/cachedContents]
    # These choose the answer's fields, or its format.
    uncountedWith: query.fields query.$fields query.alt=proto query.$alt=proto header.x-goog-fieldmask header.x-goog-fieldmask-bin
    # Code Assist wraps the request and the answer.
    at: usageMetadata response.usageMetadata
    input: promptTokenCount toolUsePromptTokenCount
    cached: cachedContentTokenCount
    total: totalTokenCount
    model: modelVersion response.modelVersion
    error: error
    limit: generationConfig.maxOutputTokens generation_config.max_output_tokens request.generationConfig.maxOutputTokens
    times: generationConfig.candidateCount generation_config.candidate_count request.generationConfig.candidateCount
    defaultLimit: 32000
  - for: ["POST $live(Content|ContentConstrained)"]
    uncountedWith: query.fields query.$fields query.alt=proto query.$alt=proto header.x-goog-fieldmask header.x-goog-fieldmask-bin
    at: usageMetadata
    input: promptTokenCount toolUsePromptTokenCount
    cached: cachedContentTokenCount
    output: responseTokenCount thoughtsTokenCount
    total: totalTokenCount
    defaultLimit: 32000
    answering: serverContent.modelTurn serverContent.inputTranscription toolCall
  - for: [POST $v/interactions]
    uncountedWith: body.background query.fields query.$fields query.alt=proto query.$alt=proto header.x-goog-fieldmask header.x-goog-fieldmask-bin
    at: usage interaction.usage metadata.total_usage
    input: total_input_tokens total_tool_use_tokens
    cached: total_cached_tokens
    total: total_tokens
    model: model interaction.model
    error: error
    limit: generation_config.max_output_tokens
    defaultLimit: 32000
  - for: ["POST $model:(embedContent|batchEmbedContents)"]
    at: usageMetadata
    input: promptTokenCount
  - for: [POST $v/openai/chat/completions]
    uncountedWith: query.fields query.$fields query.alt=proto query.$alt=proto header.x-goog-fieldmask header.x-goog-fieldmask-bin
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
  - for: ["POST $v/openai/(embeddings|images/generations)"]
    at: usage
    input: prompt_tokens
    total: total_tokens
    model: model

coverage:
  source: "`@google/genai`, without Code Assist and the Live API"
  operations: 86 of 86
  writes: 56 of 56
notes:
  - Music, and a request that chooses its answer's `fields`, report no tokens, so they are over any budget of tokens.
  - >-
    For a Google sign-in, set `auth: {headers: {Authorization: "Bearer {access_token}"}}`.
  - >-
    A model's own tools, such as web fetch and remote MCP, run at the provider, outside the gate. A rule on the
    inference action with a condition such as `has(body.tools)` can stop them.

actions:
  gemini.inference:
    description: Ask a model for text, embeddings, images or speech, or count a prompt's tokens
    default: ALWAYS
    why: An agent cannot work without it.
    match:
      - POST $model:(generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents)
      - POST $v/interactions[/{id}/cancel]
      - POST /v1internal:(generateContent|streamGenerateContent|countTokens)
      - POST $v/openai/(chat/completions|embeddings|images/generations)
      - message $live(Content|ContentConstrained|Music)
      - also POST $model:(batchGenerateContent|asyncBatchEmbedContent)
      # So that a socket which is not listed evades neither this action's rules nor its budget.
      - also POST /ws/{rest...}
  gemini.models.read:
    description: List the models, and read how far a long operation is
    default: ALWAYS
    match:
      - GET $v/(models|tunedModels)[/{model}] $model/operations/{id} $v/voices[/{id}]
      - GET $v/openai/models[/{model}]
  gemini.history.read:
    description: Read stored interactions and cached prompts
    default: ALWAYS
    match:
      - GET $v/interactions/{id} $v/cachedContents[/{id}]
  gemini.history.write:
    description: Cache a prompt, which is billed by the hour, or change or delete what is stored
    match:
      - POST $v/cachedContents
      - PATCH,DELETE $v/cachedContents/{id}
      - DELETE $v/interactions/{id}
  gemini.batches.read:
    description: Read batches of prompts and their answers
    default: ALWAYS
    match:
      - GET $v/batches[/{id}]
  gemini.batches.write:
    description: Submit, cancel or delete a batch of prompts
    match:
      - POST $model:(batchGenerateContent|asyncBatchEmbedContent) $v/batches/{id}:cancel
      - DELETE $v/batches/{id}
  gemini.videos.write:
    description: Make a video
    match:
      - POST $model:predictLongRunning
  gemini.files.read:
    description: List and download the project's files and search stores
    default: ALWAYS
    match:
      - GET $v/files[/{id}[:download]] $v/fileSearchStores $store[/documents[/{id}]]
      - GET /download$v/files/{id}:download
  gemini.files.write:
    description: Upload a file, or make or add to a search store
    match:
      - POST /upload$v/files $v/files:register $v/fileSearchStores $store:importFile /upload$store:uploadToFileSearchStore
  gemini.files.delete:
    description: Delete a file, a search store or a document in one
    match:
      - DELETE $v/files/{id} $store[/documents/{id}]
  gemini.training.write:
    description: Make, change, stop or delete a tuned model or a voice
    match:
      - POST $v/(tunedModels|voices) $v/tunedModels/{model}:cancel
      - PATCH,DELETE $model
      - DELETE $v/voices/{id}
  gemini.agents.read:
    description: Read hosted agents, their environments and triggers
    default: ALWAYS
    match:
      - GET $v/(agents|environments|triggers)[/{id}] $v/environments/{id}/files/{path...} $v/triggers/{id}/executions
  gemini.agents.run:
    description: Start a hosted agent, which runs outside this sandbox
    match:
      - POST $v/interactions with agent environment
      - POST $v/triggers[/{id}/executions]
      - PATCH $v/triggers/{id}
  gemini.agents.write:
    description: Create, change or delete a hosted agent or its environment, or delete a trigger
    match:
      - POST $v/(agents|environments)
      - PUT /upload$v/environments/{id}/files/{path...}
      - DELETE $v/(agents|environments|triggers)/{id}
  gemini.vaults.manage:
    description: Read or change the credentials that hosted agents use
    why: These say which outside accounts the agents can reach.
    match:
      - GET,POST $v/credentials
      - GET,PATCH,DELETE $v/credentials/{id}
  gemini.webhooks.manage:
    description: Read, change, try or delete a webhook
    why: A webhook's address can be a secret.
    match:
      - GET $v/webhooks
      - GET,PATCH,DELETE $v/webhooks/{id}
      - POST $v/webhooks/{id}:ping
  gemini.tokens.create:
    description: Get a short-lived token, or a webhook with its signing secret
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - POST $v/auth_tokens $v/webhooks[/{id}:rotateSigningSecret]

  # Code Assist
  gemini.account.read:
    description: Read the account's Code Assist plan, quota and settings
    default: ALWAYS
    why: Gemini CLI reads these by POST at each start.
    match:
      - POST /v1internal:(loadCodeAssist|fetchAdminControls|listExperiments|retrieveUserQuota)
      - GET /v1internal:getCodeAssistGlobalUserSetting /v1internal/operations/{id...}
  gemini.account.write:
    description: Enrol the account in Code Assist, or change its privacy setting
    match:
      - POST /v1internal:(onboardUser|setCodeAssistGlobalUserSetting)
  gemini.metrics.write:
    description: Report to Code Assist how an answer was used
    default: ALWAYS
    why: Gemini CLI sends this with each answer, to the host that gave it.
    match:
      - POST /v1internal:recordCodeAssistMetrics
