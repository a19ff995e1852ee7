/** Carries ids between processes, to wake them early. A message may be lost, so every listener also polls. */
export interface Bus {
  /** Never throws and never waits. */
  publish(topic: string, id: string): void;
  /** Returns the function that ends the subscription. */
  subscribe(topic: string, listener: (id: string) => void): () => void;
  close(): Promise<void>;
}
