import type { EditorFailureCode } from "../host/messages";

export type FailureCode =
  EditorFailureCode | "connection-lost" | "server-stopped" | "token-expired" | "refused" | "unsupported" | "page-error";

/** An error with a code that stays the same from release to release, and words for a person. */
export class Failure extends Error {
  constructor(
    readonly code: FailureCode,
    message: string,
  ) {
    super(message);
  }

  static of(error: unknown): Failure {
    if (error instanceof Failure) return error;
    return new Failure("page-error", error instanceof Error ? error.message : String(error));
  }

  static fromHub({ code, message }: { code: number; message: string }): Failure {
    // The hub words this as Codex does, for the clients that look for it.
    if (message.includes("no rollout found"))
      return new Failure("refused", "That thread is not here. It may have been deleted.");
    return new Failure(code === -32600 ? "refused" : code === -32601 ? "unsupported" : "failed", message);
  }
}

export const lostConnection = () => new Failure("connection-lost", "The connection to the hub was lost.");
