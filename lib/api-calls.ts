// What the API's two clients share: the command line and the console.

/** The API answered, and said no. */
export class ApiRefusal extends Error {
  readonly status: number;
  readonly code?: string;

  constructor(status: number, message: string, code?: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** Whether asking again would get the same answer. */
export function isFinal(error: unknown): boolean {
  return error instanceof ApiRefusal && error.status < 500 && error.status !== 429;
}

export function inNamespace(namespace: string, ...segments: string[]): string {
  return `/v1/namespaces/${[namespace, ...segments].map(encodeURIComponent).join("/")}`;
}
