/**
 * Keys with dots, and a space between several.
 * @pattern ^[\w$=-]+(\.[\w$=-]+)*( [\w$=-]+(\.[\w$=-]+)*)*$
 * @maxLength 256
 * @hint keys with dots, and a space between several, such as usage message.usage
 */
export type JsonPlaces = string;

/** @minLength 1 @maxLength 256 */
export type RequestName = string;

/**
 * Where a model's API reports the tokens of a call: in a JSON answer, in the events of a stream, or in a WebSocket's messages.
 * @rule !has(self.at) || has(self.total) || has(self.input) || has(self.output) :: at needs input, output or total, which say what to read there
 */
export interface TokenUsage {
  /**
   * The requests that it is for: an action, or a route such as "POST /v1/chat". A * stands for any text. "unspecified" is
   * any other request but a read. The first entry that fits a request holds.
   * @minItems 1 @maxItems 64
   */
  for: RequestName[];
  /** Their tokens are reported later or never, so they are over any budget of tokens. */
  uncounted?: boolean;
  /** The same for a request that sets one of these, such as "body.background query.alt=proto header.x-fields". */
  uncountedWith?: JsonPlaces;
  /** The objects that hold the counts. Of counts that a stream repeats, the largest holds. Without it, a call costs its estimate. */
  at?: JsonPlaces;
  /** The counts in such an object that add up to the input, with what was cached. */
  input?: JsonPlaces;
  /** Those of the input that was read from a cache. */
  cached?: JsonPlaces;
  /** Those of the output. */
  output?: JsonPlaces;
  /** The count of everything. What it has beyond the input is output. */
  total?: JsonPlaces;
  /** A list of more such objects. Their sum holds if it is larger. */
  parts?: JsonPlaces;
  /** Where the model's name is, beside one of those objects. */
  model?: JsonPlaces;
  /** The parameter of the query that names the model, where no answer does. @maxLength 64 */
  modelParameter?: string;
  /** Where an answer with a status of 200 reports an error. */
  error?: JsonPlaces;
  /** Where a request's body limits the output. */
  limit?: JsonPlaces;
  /** Where it asks for several answers. */
  times?: JsonPlaces;
  /** The output that is reserved for a request without a limit. @integer @minimum 0 @maximum 10000000 */
  defaultLimit?: number;
  /** How many bytes of a request are taken for a token; 4 if absent. @integer @minimum 1 @maximum 1000000 */
  bytesPerToken?: number;
  /** For an API whose streams report usage only on request. */
  optIn?: UsageOptIn;
  /** For calls on a WebSocket. */
  messages?: UsageMessages;
  /** Instead, for a WebSocket whose origin chooses when to answer: what its messages hold once a call has begun. The next counts end it. */
  answering?: JsonPlaces;
}

/** Under a budget the gate asks for usage, and keeps the event from a client that did not. */
export interface UsageOptIn {
  /** The member of the body that asks for a stream. @pattern ^\w+$ @maxLength 64 @hint one key, such as stream */
  when: string;
  /** What to set to true. @pattern ^\w+\.\w+$ @maxLength 128 @hint two keys with a dot, such as stream_options.include_usage */
  set: string;
  /** The list that is empty in the event that this adds. @pattern ^\w+$ @maxLength 64 @hint one key, such as choices */
  empty: string;
}

/** Values of a message's member "type". */
export interface UsageMessages {
  /** The client's message that calls the model. */
  call: RequestName;
  /** The origin's message that a call has begun. */
  begun: RequestName;
  /** Its messages that a call has ended. @minItems 1 @maxItems 8 */
  ended: RequestName[];
  /** Its message that it has refused one of the client's. */
  refused: RequestName;
}
