import type { EditorFailureCode } from "../../../web/src/host/messages";

/** An error for which the page offers a fix. */
export class Refusal extends Error {
  constructor(
    readonly code: EditorFailureCode,
    message: string,
  ) {
    super(message);
  }
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));
